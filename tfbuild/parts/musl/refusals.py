"""What cannot be built for musl."""

from collections.abc import Iterator

from tfbuild.errors import NotBuildable, abbreviate
from tfbuild.plan import Target, brings

OLDEST_GCC = 14  # an older one cannot compile the libstdc++ that tfbuild has the source of
_OVERRIDE = 'in an override with select = "*-musllinux_*"'


def require_buildable(target: Target) -> None:
    """Raises NotBuildable for the first obstacle."""
    if obstacle := next(_obstacles(target), None):
        cause, remedy = obstacle
        raise NotBuildable(
            cause,
            f'{remedy}; or let cibuildwheel build it in releases: other-platforms = ["linux"]',
            target.id,
        )


def _obstacles(target: Target) -> Iterator[tuple[str, str]]:
    """Each cause, with its remedy."""
    settings = target.settings
    if target.is_for_gpu:
        yield "CUDA does not run on musl", 'set skip = "*-musllinux_*-*cu1?"'
    for role, download in (("library", "download"), ("test-library", "test-download")):
        if packages := target.packages(role):
            yield (
                f"conda-forge's libraries are for glibc, so `{role}` cannot bring "
                f"{abbreviate(packages)}",
                f"{_OVERRIDE}, leave it out, and build it in a hook from a `{download}`",
            )
    if target.has_fortran:
        remedy = f'if the build does without it, set language = "none" {_OVERRIDE}'
        yield "there is no Fortran runtime for musl", remedy
    if target.has_clang:
        yield "tfbuild's clang compiles only for glibc", f"choose gcc {_OVERRIDE}"
    for program in ("rust", "fortran", "clang", "bazel"):
        if brings(target.packages("tool"), program):
            yield f"the {program} of `tool` builds only for glibc", f"leave it out {_OVERRIDE}"
    if int(settings.gcc.partition(".")[0]) < OLDEST_GCC:
        yield f"musl needs GCC {OLDEST_GCC} or later", f'set gcc = "{OLDEST_GCC}" {_OVERRIDE}'
