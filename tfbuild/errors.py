"""Errors that say what went wrong and what to do next. Only `cli` prints them."""

import difflib
from collections.abc import Iterable, Sequence


class Error(Exception):
    """A build, check or test failed."""

    exit_status = 1

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class UsageError(Error):
    """The command line, the settings or the project are at fault."""

    exit_status = 2


class NotBuildable(UsageError):
    """tfbuild cannot build this target, and cibuildwheel may."""

    def __init__(self, cause: str, hint: str, target_id: str = "") -> None:
        super().__init__(f"{target_id}: {cause}" if target_id else cause, hint)
        self.cause = cause


class CommandFailed(Error):
    """A command in a root failed. `log_excerpt` has the lines that tell why."""

    def __init__(self, message: str, hint: str = "", log_excerpt: str = "") -> None:
        super().__init__(message, hint)
        self.log_excerpt = log_excerpt


class StaleLock(Error):
    """--locked is set, and a lock does not hold what is needed."""


class Cancelled(BaseException):
    """Unwinds worker threads after Ctrl-C."""


def nearest(word: str, known: Iterable[str]) -> str:
    """A hint that names the closest known word, or all of them if none is close."""
    choices = list(known)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(choices)}" if 0 < len(choices) <= 16 else ""


def abbreviate(names: Sequence[str], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest
