"""OpenMP that a build asked for and did not get, or that two runtimes would share."""

from collections.abc import Iterator

from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.findings import Finding, error

_REFUSED = "refused "


def check_openmp(bundler: Bundler, trace: set[str]) -> Iterator[Finding]:
    """Either gives a wheel that imports, and runs on one thread or miscounts its threads."""
    for line in sorted(trace):
        if line.startswith(_REFUSED):
            yield error(
                "openmp",
                f"{line.removeprefix(_REFUSED)}; the build asked for one, and went on without it",
                "build this target with gcc; if one thread will do, pass --waive openmp",
            )
    for edit in bundler.edits:
        runtimes = [name for name in edit.elf.needed if name.startswith(("libomp.", "libgomp."))]
        if len(runtimes) > 1 and runtimes[0].startswith("libgomp."):
            yield error(
                "openmp",
                f"{edit.member} links both GCC's and clang's OpenMP runtime",
                "compile and link all of it with gcc, or link it with clang and -lgomp",
            )
