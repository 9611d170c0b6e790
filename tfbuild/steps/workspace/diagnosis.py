"""What a failed step's log shows of the cause, and what to do about it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from tfbuild.cache import disk
from tfbuild.errors import CommandFailed
from tfbuild.steps.workspace import excerpt
from tfbuild.toolchain import distribution_packages

_SEARCHED_LINES = 2000
_TAIL_LINES = 100  # the parts' tools stop at their errors, so those are near the end
_ROOM_FOR_A_LOG = 1 << 16
_MEMORY = "the build ran out of memory; lower -j"
_LIBRARY = "name its conda-forge package in `library` (--library), or build it in before-all"
_CAUSES = (
    (
        r"tfbuild: error: (\S+) would tie",
        "the build uses {0}; remove it or set cpu-level. To keep it, waive native-cpu",
    ),
    (
        r"tfbuild: error: (clang has no OpenMP runtime for \w+)",
        "{0}; build this target with gcc, or turn the project's OpenMP off",
    ),
    (
        r"\bg?fortran(?:: (?:command )?not found|'$)|No CMAKE_Fortran_COMPILER"
        r"|Unknown compiler.*gfortran|cannot find -lgfortran",
        "this step has no Fortran; a build gets it with --language fortran",
    ),
    (
        r"libgfortran\.a\(\S+\): relocation",
        "libgfortran.a is for programs only; remove -static-libgfortran, and it is bundled",
    ),
    (
        r"(?:cannot find|unable to find library) -lquadmath|fatal error: '?quadmath\.h",
        "GCC has libquadmath on x86_64 only; have the build leave it out for ARM64",
    ),
    (r"cannot execute .f951.", "gcc compiles no Fortran here; have the build call gfortran"),
    (
        r"(?:\bclang[+\d-]*: (?:command )?not found|No such file or directory: '\S*clang[+\d-]*')",
        "a build gets clang and clang++ with --compiler clang",
    ),
    (
        r"virtual memory exhausted|: out of memory|^(?:E +)?[\w.]*MemoryError\b"
        r"|[:\]] Cannot allocate memory",
        _MEMORY,
    ),
    (
        r"Temporary failure in name resolution|Could not resolve host|Network is unreachable"
        r"|Name or service not known|Couldn't resolve host",
        "there is no network here; `tfbuild lock --record` pins what goes through https_proxy; for "
        "the rest use the `download` setting, or pass --allow-network",
    ),
    (
        r"\b(yum|dnf|apt-get|apt|apk|rpm): (?:command )?not found",
        "there is no {0} here; name conda-forge packages in the `library` or `tool` setting",
    ),
    (
        r"\b(systemctl|service|su|runuser|useradd|adduser|docker): (?:command )?not found",
        "a step has one user, no services and no containers, and its processes end with it; name "
        "a server in `test-tool`, and start it in `test-command`",
    ),
    (
        r"(/opt/python/[\w-]+)/\S*: No such file",
        "{0} is not here: a step has only its own Python, which `python` starts",
    ),
    (
        r"fatal error: (\S+\.h\w*|[\w/]+): No such file|fatal error: '(\S+)' file not found",
        "the header {0} is missing; " + _LIBRARY,
    ),
    (
        r"(?:cannot find|unable to find library) -l([\w.+-]+)",
        "the library {0} is missing; " + _LIBRARY,
    ),
    (
        r"(?<!\S)(\S+): cannot open shared object file",
        "{0} is neither in the wheel nor on a bare system; bundle it, or if all users have it, add "
        "a test-library",
    ),
    (
        r"\b(?:pip3?): (?:command )?not found|No module named '?pip\b(?!\.)",
        "pip is not here; list what you need in build-requires or test-requires",
    ),
    (
        r"(?:sh|line \d+|: \d+): ([\w.+-]+): (?:command )?not found",
        "{0} is missing; add it with --tool, or --test-tool for tests",
    ),
    (
        r"(?:Error|/python[\d.]*): No module named '?(\w+)(?![\w.])",
        "{0} is not installed; add it to the dependencies if the package imports it, to "
        "build-requires if the build does, and to test-requires if only the tests do",
    ),
    (
        r"^ +Could NOT find (\w+)|configuration file provided by \"(\w+)\""
        r"|ERROR: Dependency \"?([\w.+-]+)\"? not found|No package '(\S+)' found",
        "{0} was not found; " + _LIBRARY,
    ),
)
_SET_LIBRARY = 'set `library = ["{0}"]` (--library {0})'
# By how a hint begins: where to look its subject up, and what to say of a library.
_LOOKUPS = {
    "the header": (distribution_packages.by_header, _SET_LIBRARY),
    "the library": (distribution_packages.by_library, _SET_LIBRARY),
    "{0} was not found": (distribution_packages.by_module, _SET_LIBRARY),
    "{0} is neither": (
        distribution_packages.by_library,
        'bundle it, or if all users have it, set `test-library = ["{0}"]`',
    ),
    "{0} is missing": (distribution_packages.by_program, ""),
}
# A failure that has its own reason, so that a cause seen before it was got past.
_OWN_REASON = re.compile(
    r":\d+(:\d+)?: (fatal )?error: |: ERROR: |undefined (reference to|symbol:) |Fatal Python error"
    r"|^(CMake Error|E +|[\w.]*Error\b|[\w.]*Exception\b)"
)
# These only pass on that a command or a download failed.
_ECHO = re.compile(
    r"CalledProcessError|CompileError|LinkError|ExecError|^E\s*$|(?i:download|fetch|clone|https?://)"
)


def failed(
    what: str,
    status: int,
    lines: list[str],
    of_parts: Sequence[tuple[str, str]] = (),
    killed_for_memory: bool = False,
) -> CommandFailed:
    """For a command that wrote `lines`. `of_parts` are the toolchain's own hints."""
    message = f"{what} failed with exit status {status}"
    if crash := excerpt.crash(lines):
        message += f": {crash}"
    last = lines[-_SEARCHED_LINES:]
    was_killed = status == 137 or any(re.search("Killed|SIGKILL", line) for line in last)
    if killed_for_memory and was_killed:
        hint = _MEMORY
    else:
        hint = _first_match(of_parts, last[-_TAIL_LINES:]) or cause(last)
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
            return f"the cache's disk is full; {disk.FULL_CACHE_HINT}"
    return ""


def cause(lines: list[str]) -> str:
    """The hint for the last thing that went wrong; empty if that is of no known kind."""
    for line in reversed(lines):
        for pattern, hint in _CAUSES:
            if found := re.search(pattern, line):
                return _naming_package(hint, next(filter(None, found.groups()), ""))
        if _OWN_REASON.search(line) and not _ECHO.search(line):
            return ""
    return ""


def _naming_package(hint: str, subject: str) -> str:
    """With the exact setting in place of general advice, if the table has the package."""
    for start, (look_up, advice) in _LOOKUPS.items():
        known = look_up(subject) if hint.startswith(start) else None
        if known and known.role == "library":
            return f"{hint.format(subject).partition('; ')[0]}; {advice.format(known.name)}"
        if known:
            setting = (
                "`test-tool`" if known.role == "build-tool" else "`tool`, or for tests `test-tool`"
            )
            return f'{subject} is missing; add "{known.name}" to {setting} (--tool, --test-tool)'
    return hint.format(subject)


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
