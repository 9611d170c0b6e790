"""The causes that a log can show, and the hint for each.

Where one setting is the remedy, the hint says so with `hint_to_set`, and `wheel --fix` applies it.
"""

import re
import sys
from collections.abc import Callable

from tfbuild.settings.fixes import hint_to_set
from tfbuild.toolchain import distribution_packages
from tfbuild.toolchain.distribution_packages import Known

MEMORY = "the build ran out of memory; lower -j"
_LIBRARY = "name its conda-forge package in `library` (--library), or build it in before-all"
_OWN_ENVIRONMENTS = (
    "{0} makes environments of its own, which needs a network and passes over the wheel; set "
    "`test-command` to what it runs, and `test-requires` to what it installs"
)

# From what was found, and whether it is the tests that failed.
Explain = Callable[[str, bool], str]


def _with_library(problem: str, known: Known | None) -> str:
    if known is None:
        return f"{problem}; {_LIBRARY}"
    setting = "library" if known.role == "library" else "tool"
    return f"{problem}; {hint_to_set(setting, known.name)}"


def _header(name: str, in_tests: bool) -> str:
    return _with_library(f"the header {name} is missing", distribution_packages.by_header(name))


def _library(name: str, in_tests: bool) -> str:
    return _with_library(f"the library {name} is missing", distribution_packages.by_library(name))


def _package(name: str, in_tests: bool) -> str:
    return _with_library(f"{name} was not found", distribution_packages.by_module(name))


def _in_prose(words: str, in_tests: bool) -> str:
    """A build's own message may name several."""
    look_ups = (distribution_packages.by_module, distribution_packages.by_library)
    found = (look_up(word) for word in words.split() for look_up in look_ups)
    names = dict.fromkeys(known.name for known in found if known and known.role == "library")
    remedy = " and ".join(hint_to_set("library", name) for name in names)
    return f"the build misses {words}; {remedy or _LIBRARY}"


def _shared_object(soname: str, in_tests: bool) -> str:
    known = distribution_packages.by_library(soname)
    if not in_tests:
        return _with_library(f"the build cannot load {soname}", known)
    remedy = f'set `test-library = ["{known.name}"]`' if known else "add a test-library"
    return (
        f"{soname} is neither in the wheel nor on a bare system; bundle it, or if all users have "
        f"it, {remedy}"
    )


def _program(name: str, in_tests: bool) -> str:
    if in_tests and name in ("tox", "nox"):
        return _OWN_ENVIRONMENTS.format(name)
    if requirement := distribution_packages.requirement_for_program(name):
        setting = "test-requires" if in_tests else "build-requires"
        return f"{name} is missing; {hint_to_set(setting, requirement)}"
    known = distribution_packages.by_program(name)
    if known and known.role == "library" and not in_tests:
        return _with_library(f"{name} is missing", known)
    setting = "test-tool" if in_tests else "tool"
    if known:
        return f"{name} is missing; {hint_to_set(setting, known.name)}"
    return (
        f"{name} is missing; add it with --{setting}. If conda-forge's package has that name, "
        + hint_to_set(setting, name)
    )


def _module(name: str, in_tests: bool) -> str:
    if in_tests and name in ("tox", "nox"):
        return _OWN_ENVIRONMENTS.format(name)
    requirement = distribution_packages.requirement_for_module(name)
    if requirement == name and (name in sys.stdlib_module_names or name.startswith("_")):
        return f"{name} is not installed, and is no package that an index has"
    if not in_tests:
        return f"{name} is not installed; {hint_to_set('build-requires', requirement)}"
    return (
        f"{name} is not installed; add it to the dependencies if the package imports it. If only "
        f"the tests do, {hint_to_set('test-requires', requirement)}"
    )


_CAUSES: tuple[tuple[str, str | Explain], ...] = (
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
        "this step has no Fortran; for a build, " + hint_to_set("language", "fortran"),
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
        "this step has no clang; for a build, " + hint_to_set("compiler", "clang"),
    ),
    (
        r"virtual memory exhausted|: out of memory|^(?:E +)?[\w.]*MemoryError\b"
        r"|[:\]] Cannot allocate memory",
        MEMORY,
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
    (r"fatal error: (\S+\.h\w*|[\w/]+): No such file|fatal error: '(\S+)' file not found", _header),
    (r"(?:cannot find|unable to find library) -l([\w.+-]+)", _library),
    (r"could not find native static library `([\w.+-]+)`", _library),
    (r"(?<!\S)(\S+): cannot open shared object file", _shared_object),
    (
        r"\b(?:pip3?): (?:command )?not found|No module named '?pip\b(?!\.)",
        "pip is not here; list what you need in build-requires or test-requires",
    ),
    (r"(?:sh|line \d+|: \d+): ([\w.+-]+): (?:command )?not found", _program),
    (
        r"\b(\w+[-_]config)(?: executable)? not found|Could not find `?(\w+[-_]config|protoc)\b"
        r"|No such file or directory: '(\w+[-_]config)'|ERROR: Program '([\w.+-]+)' not found",
        _program,
    ),
    (r"(?:Error|/python[\d.]*): No module named '?(\w+)(?![\w.])", _module),
    (
        r"^ +Could NOT find (\w+)|configuration file provided by \"(\w+)\""
        r"|ERROR: Dependency \"?([\w.+-]+)\"? not found|No package '(\S+)' found"
        # cargo's -sys crates
        r"|The system library `(\S+)` required by crate|find directory of (OpenSSL) installation",
        _package,
    ),
    (
        r"(?i)(?:headers|library files) could not be found for ([\w+-]+)"
        r"|make sure (?:that )?the ([\w +-]{1,80}) development (?:package|header|file)",
        _in_prose,
    ),
)
# A failure that has its own reason, so that a cause seen before it was got past.
_OWN_REASON = re.compile(
    r":\d+(:\d+)?: (fatal )?error: |: ERROR: |undefined (reference to|symbol:) |Fatal Python error"
    r"|^(CMake Error|E +|[\w.]*Error\b|[\w.]*Exception\b)"
)
# These only pass on that a command or a download failed.
_ECHO = re.compile(
    r"CalledProcessError|CompileError|LinkError|ExecError|returned non-zero exit status|^E\s*$"
    r"|(?i:download|fetch|clone|https?://)"
)


def cause(lines: list[str], *, in_tests: bool) -> str:
    """The hint for the last thing that went wrong; empty if that is of no known kind."""
    for line in reversed(lines):
        for pattern, hint in _CAUSES:
            if found := re.search(pattern, line):
                subject = next(filter(None, found.groups()), "")
                return hint.format(subject) if isinstance(hint, str) else hint(subject, in_tests)
        if _OWN_REASON.search(line) and not _ECHO.search(line):
            return ""
    return ""
