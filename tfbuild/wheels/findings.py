"""What a check is given, and what it reports."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from tfbuild.errors import Error
from tfbuild.platforms import Platform
from tfbuild.util import events

CHECKS = {
    "archive": "The zip file is sound, and each member's name is safe and unique.",
    "metadata": "METADATA and WHEEL are valid, agree with the file name, and PyPI accepts them.",
    "record": "RECORD lists every file with its hash and size.",
    "tags": "The tags agree with the content, and PyPI accepts them.",
    "size": "The wheel is within max-size.",
    "build-path": "No script or .pth file points into the machine that built it.",
    "lfs-pointer": "No file is a git-lfs pointer in place of its content.",
    "dependencies": "Wheels of one name and version declare the same dependencies.",
    "architecture": "The tag, each module's suffix and each ELF header agree.",
    "python-abi": "Each module is for the Python that the tag names.",
    "stable-abi": "An abi3 wheel keeps to the stable ABI of its oldest Python.",
    "libc": "Each file is compiled and named for the tag's C library, glibc or musl.",
    "symbol-version": "No symbol is newer than the tag's libc, libstdc++ or zlib.",
    "library": "Each needed library is in the wheel, allowed by the tag, or declared.",
    "bundled-system": "libc is not bundled; on glibc, nor is libstdc++ or the GPU driver.",
    "undefined-symbol": "Python or a needed library defines every symbol that is used.",
    "rpath": "Every rpath is relative to $ORIGIN.",
    "executable-stack": "No shared object asks for an executable stack.",
    "alignment": "ARM64 segments are aligned for 64 KiB pages.",
    "cpu-level": "No module is compiled or marked for more than the baseline or the declared CPU.",
    "gpu-architectures": "The declared GPU architectures are in the binaries.",
    "native-cpu": "In a build: nothing is compiled with -march=native.",
    "openmp": "In a build: OpenMP that was asked for was given, and by one runtime.",
    "download": "In a build: nothing went on without a file whose server was down.",
    "sdist": "With --sdist: it builds a wheel of its own name and version, that lacks no file.",
    "symbols": "With --debug-symbols or --no-strip: the build left symbols. It only warns.",
    "missing-module": "In a build: no module that failed to compile was left out.",
    "missing-file": "In a build: the wheel has the modules and the data of the packages it ships.",
    "untracked": "In a build: git tracks each file that was copied to the wheel. It only warns.",
    "version": "In a build: a version that comes from git has the tag that it needs.",
    "host-variable": "In a build: no variable that the backend reads is set and not passed. It "
    "warns, and refuses for a version.",
    "license": "In a build: each bundled library's licence text was found. It only warns.",
    "builder-path": "In a build: nothing looks for certificates under the builder's prefix. For "
    "other data it warns.",
    "rustup": "In a build: each Rust that a hook asks rustup for is the one used. It only warns.",
    "supplier": "Metadata and tests keep to the version of a wheel that was linked.",
    "cuda-runtime": "Before a build: the CUDA minor is that of the runtime which requirements pin.",
    "gpu-driver": "In tests on a machine with a GPU: its driver starts. It only warns.",
    "import": "In the import test: the wheel's own dependencies suffice.",
    "oldest-python": "In the import test: a wheel for several Pythons imports on the oldest.",
    "oldest-dependency": "In the import test: it imports with the oldest allowed release of each "
    "dependency that it was compiled against.",
    "gil": "In the import test: a free-threaded wheel leaves the GIL off. It only warns.",
    "flush-to-zero": "In the import test: no import changes the floating-point mode.",
}
# Waiving one of these keeps it from running, so that it has no findings.
SKIPPED = ("native-cpu", "download", "sdist", "cuda-runtime", "oldest-python", "oldest-dependency")


@dataclass(frozen=True)
class Finding:
    """One thing that a check has to say of a wheel."""

    check: str
    severity: Literal["error", "warning", "waived"]
    message: str
    hint: str = ""


def error(check: str, message: str, hint: str = "") -> Finding:
    return Finding(check, "error", message, hint)


def warning(check: str, message: str, hint: str = "") -> Finding:
    return Finding(check, "warning", message, hint)


@dataclass(frozen=True)
class Expectations:
    """What the settings and the build allow a wheel."""

    # The symbols of a system library, or of the Python with an ABI tag; None if unknown.
    exports_of: Callable[[Platform, str], frozenset[str] | None]
    outside: tuple[str, ...] = ()  # patterns of libraries that users are known to have
    waive: tuple[str, ...] = ()
    max_size: int = 0
    gpu_architectures: tuple[str, ...] = ()
    cpu_level: str = ""
    # The symbols of another wheel's library and of each that it loads, as far as they are known.
    supplied_exports: Callable[[str], Iterable[frozenset[str]]] = lambda _: ()


def waived(findings: Iterable[Finding], checks: Sequence[str]) -> list[Finding]:
    """The findings, with those of these checks marked as waived."""
    return [
        replace(finding, severity="waived") if finding.check in checks else finding
        for finding in findings
    ]


def warn_about(findings: Iterable[Finding], subject: str) -> None:
    """Warns of findings that did not stop a wheel."""
    for each in findings:
        if each.severity == "waived":
            events.warn(f"{each.message} [{each.check}, waived]", subject)
        else:
            hint = f"\n  hint: {each.hint}" if each.hint else ""
            events.warn(f"{each.message} [{each.check}]{hint}", subject)


def require_clean(findings: Sequence[Finding]) -> None:
    """Raises one Error that lists every finding which is an error."""
    if errors := [finding for finding in findings if finding.severity == "error"]:
        hints = dict.fromkeys(each.hint for each in errors if each.hint)
        raise Error(
            "\n".join(f"{each.message} [{each.check}]" for each in errors), "; ".join(hints)
        )
