"""Where a build's libraries are, which may be bundled, and which other wheels supply."""

import glob
import posixpath
from pathlib import Path

from packaging.utils import canonicalize_name

from tfbuild.backend import system_folders
from tfbuild.backend.building import BuildSpace
from tfbuild.locks.inputs import Declared
from tfbuild.pipeline.job import Job
from tfbuild.records import parse_record
from tfbuild.toolchain import paths, provenance
from tfbuild.toolchain.part import Runtime
from tfbuild.toolchain.provenance import WHEELS_FOLDER
from tfbuild.wheels.component import Component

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
    """The file to bundle for a soname, given the rpath of what needs it."""
    variables = dict(space.target.settings.environment)
    hinted = (*rpath, *variables.get("LD_LIBRARY_PATH", "").split(":"))
    folders = [each for each in map(posixpath.normpath, hinted) if each.startswith(_BUNDLED_FROM)]
    folders += [f"{paths.PREFIX}/lib", f"{paths.PREFIX}/lib64"]
    for folder in folders:
        if found := space.locate(f"{folder}/{library}"):
            return found
    if found := _left_by_before_all(space, library):
        return found
    for runtime in space.toolchain.runtimes:
        if found := _find_in_runtime(space, runtime, library):
            return found
    return None


def _left_by_before_all(space: BuildSpace, library: str) -> Path | None:
    if not (space.installed and space.target.shares_before_all):
        return None
    located = map(space.locate, system_folders.libraries(space.installed, library))
    # The rest of /usr leads into the toolchain's layers.
    own = (space.installed, space.folder)
    return next((file for file in located if file and any(map(file.is_relative_to, own))), None)


def _find_in_runtime(space: BuildSpace, runtime: Runtime, library: str) -> Path | None:
    layer = space.machine.store.folder_of(runtime.layer)
    for folder in runtime.bundled_from:
        for path in sorted(layer.glob(f"{folder}/{glob.escape(library)}")):
            found = space.locate(f"{runtime.layer.path}/{path.relative_to(layer)}")
            origin = provenance.origin_of(found, layer) if found else None
            if found and (origin.name if origin else "").startswith(runtime.bundled_packages):
                return found
    return None


def supplied_by_wheels(job: Job, declared: Declared) -> dict[str, str]:
    """Each library of the `supplied-by` distributions, with its folder under site-packages."""
    names = {canonicalize_name(name) for name in job.target.settings.supplied_by}
    if not names:
        return {}
    pins = job.requirements.for_tests(declared)
    prefix = job.requirements.install("requirements", pins, job.target.platform)
    site = prefix / job.target.python.site_packages
    found: dict[str, str] = {}
    for record in sorted(site.glob("*.dist-info/RECORD")):
        if canonicalize_name(record.parent.name.partition("-")[0]) in names:
            members = (name for name, _, _ in parse_record(record.read_bytes()))
            found |= {
                posixpath.basename(each): posixpath.dirname(each) or "."
                for each in members
                if ".so" in each
            }
    return found


def supplied_by_toolchain(job: Job) -> dict[str, tuple[str, Component]]:
    """Each shared library that the toolchain took from a wheel, with its folder and that wheel."""
    found = {}
    for runtime in job.toolchain.runtimes:
        for origin in provenance.origins(job.machine.store.folder_of(runtime.layer)):
            for file in origin.libraries:
                if file.startswith(f"{WHEELS_FOLDER}/") and ".so" in file:
                    folder, name = posixpath.split(file.removeprefix(f"{WHEELS_FOLDER}/"))
                    found[name] = (folder, origin.component)
    return found
