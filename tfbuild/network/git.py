"""Running the user's own git against a remote repository."""

import shutil
from collections.abc import Sequence
from typing import Any

from tfbuild.errors import Error
from tfbuild.network import retries
from tfbuild.util import process
from tfbuild.util.redaction import redact

_TIME_LIMIT = 30 * 60


def run_git(repository: str, arguments: Sequence[str], **options: Any) -> process.Finished:
    """The user's git, with the options of `process.run`. Errors name `repository`."""
    program = shutil.which("git")
    if program is None:
        raise Error(f"git is needed to fetch {redact(repository)}", "install git")
    try:
        return process.run([program, *arguments], timeout=_TIME_LIMIT, **options)
    except process.TimedOut:
        message = f"cannot fetch {redact(repository)}: timed out"
        raise Error(message, retries.STALLED_HINT) from None


def variables_for(settings: Sequence[tuple[str, str]], first: int = 0) -> dict[str, str]:
    """They give git these settings after the `first` that it has, and stop it from prompting."""
    env = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0"}
    for number, (key, value) in enumerate(settings, first):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
