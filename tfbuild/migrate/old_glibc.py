"""Finding the targets whose requirements no longer have wheels for glibc 2.17."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from packaging.requirements import Requirement

from tfbuild.driver.request import Request
from tfbuild.errors import Error
from tfbuild.locks.declared import Declared, declared_statically
from tfbuild.locks.inputs import build_inputs, test_inputs
from tfbuild.plan import Target
from tfbuild.platforms import OLDER_GLIBC, platform_of
from tfbuild.release.published import Published, published_files
from tfbuild.settings.load import network_of
from tfbuild.wheels.pythons import serves


def too_old_for(request: Request) -> dict[str, str]:
    """By target id, a direct requirement that would have to be compiled, as NumPy for hours."""

    @cache
    def files_of(name: str) -> list[Published]:
        return published_files(name, network_of(request.settings))

    found = {}
    for target in request.targets():
        if target.platform.libc.version != OLDER_GLIBC:
            continue
        with suppress(Error):  # locking will say what is wrong
            for requirement in _requirements(request, target):
                if _needs_newer_glibc(requirement, files_of(requirement.name), target):
                    found[target.id] = requirement.name
    return found


def _requirements(request: Request, target: Target) -> Iterator[Requirement]:
    project = request.project
    declared = declared_statically(project) or Declared(project.name, (), {})
    yield from map(Requirement, build_inputs(project, target).requirements)
    yield from map(Requirement, test_inputs(project, target, declared).requirements)


def _needs_newer_glibc(wanted: Requirement, files: Sequence[Published], target: Target) -> bool:
    allowed = (file for file in files if file.tags and file.version in wanted.specifier)
    tags = {
        tag.platform
        for file in allowed
        if serves(file.file.name, target.python)
        for tag in file.tags
    }
    platforms = (each for each in map(platform_of, tags) if each and not each.is_musl)
    libcs = [platform.libc for platform in platforms if platform.arch == target.platform.arch]
    return bool(libcs) and "any" not in tags and not any(libc.legacy_policy for libc in libcs)
