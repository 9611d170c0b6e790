"""Guessing, from a failed step's log, what to do about it."""

import os
import re
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.plan import Target

_TAIL_LINES = 25
_SEARCHED_BYTES = 1 << 20
_LIBRARY = "name its conda-forge package in `library` (--library), or build it in before-all"
_CAUSES = (
    (
        r"No space left on device",
        "the cache's disk is full; run `tfbuild cache prune` or set TFBUILD_CACHE_DIR",
    ),
    (
        r"tfbuild: error: (\S+) would tie",
        "the build uses {0}; remove it or set cpu-level. To keep it, waive native-cpu",
    ),
    (
        r"Killed signal terminated|virtual memory exhausted"
        r"|out of memory|MemoryError|Cannot allocate memory",
        "the build ran out of memory; lower -j",
    ),
    (
        r"Temporary failure in name resolution|Could not resolve host|Network is unreachable"
        r"|Name or service not known|Couldn't resolve host",
        "there is no network here; pin the file with the `download` setting, or pass "
        "--allow-network",
    ),
    (
        r"\b(yum|dnf|apt-get|apt|apk): (?:command )?not found",
        "there is no {0} here; name conda-forge packages in the `library` or `tool` setting",
    ),
    (r"fatal error: (\S+): No such file", "the header {0} is missing; " + _LIBRARY),
    (r"cannot find -l([\w.+-]+)", "the library {0} is missing; " + _LIBRARY),
    (
        r"(\S+): cannot open shared object file",
        "{0} is neither in the wheel nor on a bare system; bundle it, or add a test-library",
    ),
    (
        r"\b(?:pip3?): (?:command )?not found|No module named pip\b",
        "pip is not here; list what you need in build-requires or test-requires",
    ),
    (
        r"([\w.+-]+): (?:command )?not found",
        "{0} is missing; add it with --tool, or --test-tool for tests",
    ),
    (
        r"No module named '?([\w.]+)",
        "{0} is not installed; add it to the dependencies, build-requires or test-requires",
    ),
    (
        r"Could NOT find (\w+)|configuration file provided by \"(\w+)\""
        r"|Dependency \"?([\w.+-]+)\"? not found"
        r"|No package '(\S+)' found",
        "{0} was not found; " + _LIBRARY,
    ),
)


def _ending(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _SEARCHED_BYTES))
        return file.read().decode(errors="replace")


def tail(log: Path) -> str:
    """The log's last lines, after any compiler errors that a traceback has buried."""
    lines = [line[:400] for line in _ending(log).rstrip().splitlines()]
    buried = [line for line in lines[:-_TAIL_LINES] if re.search(r"\berror: ", line)][:5]
    return "\n".join([*buried, *["..."] * bool(buried), *lines[-_TAIL_LINES:]])


def hint_for(failure: Error, log: Path, *, cross_build: bool = False) -> str:
    text = _ending(log).rpartition("\n--- ")[2]
    if cross_build and re.search(r"^(ModuleNotFound|Import)Error: ", text, re.MULTILINE):
        return f"{hint_for(failure, log)}; a build that imports ARM64 code needs --emulate-build"
    for pattern, hint in _CAUSES:
        if found := list(re.finditer(pattern, text)):
            return hint.format(next(filter(None, found[-1].groups()), ""))
    if failure.message.endswith(" 137"):
        return "it was killed, most likely for lack of memory; lower -j"
    return failure.hint


def explained(failure: Error, target: Target, log: Path) -> Error:
    """For commands that keep no log of their own."""
    return Error(f"{target.id}: {failure.message}\n{tail(log)}", hint_for(failure, log))
