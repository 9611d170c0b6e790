"""What a failed step's log shows of the cause, and what to do about it."""

import re
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from tfbuild.cache import disk
from tfbuild.errors import CommandFailed
from tfbuild.steps.workspace import causes, excerpt

_SEARCHED_LINES = 2000
_TAIL_LINES = 100  # the parts' tools stop at their errors, so those are near the end
_ROOM_FOR_A_LOG = 1 << 16
_FATAL_SIGNALS = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)


def failed(
    what: str,
    status: int,
    lines: list[str],
    of_parts: Sequence[tuple[str, str]] = (),
    killed_for_memory: bool = False,
    in_tests: bool = False,
) -> CommandFailed:
    """For a command that wrote `lines`. `of_parts` are the toolchain's own hints."""
    message = f"{what} failed with exit status {status}"
    if crash := excerpt.crash(lines):
        message += f": {crash}"
    elif status - 128 in _FATAL_SIGNALS:
        message += f": {signal.strsignal(status - 128)}"
    last = lines[-_SEARCHED_LINES:]
    was_killed = status == 137 or any(re.search("Killed|SIGKILL", line) for line in last)
    if killed_for_memory and was_killed:
        hint = causes.MEMORY
    else:
        hint = _first_match(of_parts, last[-_TAIL_LINES:]) or causes.cause(last, in_tests=in_tests)
    return CommandFailed(message, hint, excerpt.excerpt(lines))


def timed_out(what: str, seconds: float, log: Path | None = None, start: int = 0) -> CommandFailed:
    return CommandFailed(
        f"{what} timed out after {seconds:g} s",
        "raise --timeout if it needs longer",
        excerpt.excerpt(excerpt.read_lines(log, start)) if log else "",
    )


def _first_match(hints: Sequence[tuple[str, str]], lines: list[str]) -> str:
    """The hint of the first pattern that is found, filled with its groups; empty if none is."""
    text = "\n".join(lines)
    for pattern, hint in hints:
        if found := re.search(pattern, text, re.MULTILINE):
            return hint.format(*filter(None, found.groups()))
    return ""


def full_disk(lines: list[str], log: Path, cache: Path) -> str:
    """A hint if the log's disk or the cache's is full; otherwise empty."""
    if not log.is_relative_to(cache) and shutil.disk_usage(log).free < _ROOM_FOR_A_LOG:
        return f"the disk of {log.parent} is full; free some space, or name another folder with -o"
    for found in filter(None, map(disk.FULL.search, lines[-_SEARCHED_LINES:])):
        if "quota" in found[0] or disk.is_nearly_full(cache):
            return f"the cache's disk is full; {disk.full_cache_hint()}"
    return ""


def hook_failed(
    name: str, last_command: str, failure: CommandFailed, is_sdist: bool
) -> CommandFailed:
    """With the command that it ended at, and a way around it."""
    command = " ".join(last_command.split())[:200]
    is_telling = command not in ("", "exit")
    message = f"{failure.message}, at `{command}`" if is_telling else failure.message
    remedy = (
        "if that command may fail, add `|| true` to it; if it cannot work in a sandbox, replace "
        f"the hook with `{name}` in [tool.tfbuild]"
    )
    if is_sdist and re.search("No such file|not a git repository", failure.log_excerpt):
        remedy = f"an sdist lacks much that a checkout has; build from one, or set `{name}` anew"
    return CommandFailed(message, failure.hint or remedy, failure.log_excerpt)
