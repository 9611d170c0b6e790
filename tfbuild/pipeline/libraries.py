"""Where a build's libraries are, which may be bundled, and which other wheels supply."""

import csv
import posixpath
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from tfbuild.backend import environments
from tfbuild.backend.building import BuildSpace
from tfbuild.errors import Error, UsageError
from tfbuild.locks.inputs import Declared
from tfbuild.pipeline.job import Job
from tfbuild.toolchain import paths, provenance
from tfbuild.toolchain.recipes.cuda import WHEELS_FOLDER
from tfbuild.wheels.elf import Elf, read_elf
from tfbuild.wheels.policy import build_policy, glibc_advice
from tfbuild.wheels.sbom import Component

# The libraries of Python and of the build tools are nobody's to link.
_BUNDLED_FROM = (
    paths.PROJECT,
    paths.REPOSITORY,
    paths.PREFIX,
    paths.LIBRARIES,
    paths.DOWNLOADS,
    "/tmp",
)


def find(space: BuildSpace, library: str, rpath: tuple[str, ...]) -> Path | None:
    variables = dict(space.target.settings.environment)
    hinted = (*rpath, *variables.get("LD_LIBRARY_PATH", "").split(":"))
    folders = [each for each in map(posixpath.normpath, hinted) if each.startswith(_BUNDLED_FROM)]
    folders += [f"{paths.PREFIX}/lib", f"{paths.PREFIX}/lib64", f"{paths.LIBRARIES}/lib"]
    for folder in folders:
        if found := space.locate(f"{folder}/{library}"):
            return found
    return _compiler_runtime(space, library)


def _compiler_runtime(space: BuildSpace, library: str) -> Path | None:
    """libgomp and its kind. A cross compiler's `lib` holds the host's, so its own comes first."""
    gcc = space.session.store.folder_of(space.toolchain.gcc)
    for path in (*gcc.glob(f"lib/gcc/*/*/{library}"), gcc / "lib" / library):
        origin = provenance.origin_of(path.resolve(), gcc)
        if origin and origin.name.startswith(("gcc", "libgcc", "libgomp", "libsanitizer")):
            return path.resolve()
    return None


def supplied_by_wheels(job: Job, declared: Declared) -> dict[str, str]:
    """Each library of the `supplied-by` distributions, with its folder under site-packages."""
    names = {canonicalize_name(name) for name in job.target.settings.supplied_by}
    if not names:
        return {}
    pins = job.requirements.for_tests(declared)
    site = (
        environments.install(job.session, job.target, pins, job.target.platform)
        / job.target.python.site_packages
    )
    found: dict[str, str] = {}
    for record in sorted(site.glob("*.dist-info/RECORD")):
        if canonicalize_name(record.parent.name.partition("-")[0]) in names:
            members = (row[0] for row in csv.reader(record.read_text().splitlines()))
            found |= {
                posixpath.basename(each): posixpath.dirname(each) or "."
                for each in members
                if ".so" in each
            }
    return found


def supplied_by_nvidia(job: Job) -> dict[str, tuple[str, Component]]:
    """The same for the toolkit's shared libraries, each with the wheel that it comes from."""
    toolkit = job.toolchain.toolkit
    origins = provenance.origins(job.session.store.folder_of(toolkit)) if toolkit else []
    return {
        posixpath.basename(file): (
            posixpath.dirname(file).removeprefix(f"{WHEELS_FOLDER}/"),
            origin.component,
        )
        for origin in origins
        for file in origin.libraries
        if file.startswith(WHEELS_FOLDER) and ".so" in file
    }


def refuse_too_new(job: Job) -> None:
    """Before compiling: a `library` none of whose shared objects can run under the tag."""
    layer = job.toolchain.libraries
    if layer is None:
        return
    from rattler import MatchSpec

    folder, policy = job.session.store.folder_of(layer), build_policy(job.target.platform)
    named = {MatchSpec(spec).name.normalized for spec in job.target.settings.library}
    for origin in provenance.origins(folder):
        if origin.component.name in named:
            files = {
                (folder / file).resolve()
                for file in origin.libraries
                if posixpath.dirname(file) == "lib"
            }
            closures = filter(None, (list(_closure(file, folder / "lib", set())) for file in files))
            needs = [
                sorted(
                    {
                        pair
                        for elf in elves
                        for pair in elf.versions
                        if not policy.allows_version(*pair)
                    }
                )
                for elves in closures
            ]
            if needs and all(needs):
                least = min(needs)
                raise Error(
                    f"library {origin.component.name} {origin.component.version} needs "
                    f"{', '.join(version for _, version in least)}, which {policy.platform.tag} "
                    "does not allow",
                    f"{glibc_advice(policy.platform.arch, least)}; or pick an older version, or "
                    "build it in before-all",
                )


def _closure(file: Path, folder: Path, seen: set[Path]) -> Iterator[Elf]:
    if file not in seen and file.is_file() and (elf := read_elf(file)):
        seen.add(file)
        yield elf
        for library in elf.needed:
            yield from _closure(folder / library, folder, seen)


def require_dependency(job: Job, declared: Declared, dependencies: set[str]) -> None:
    for name in job.target.settings.supplied_by:
        if canonicalize_name(name) not in dependencies:
            raise UsageError(
                f"supplied-by names {name}, but {declared.name} does not depend on it",
                "add it to the project's dependencies, at the version that the build uses",
            )
