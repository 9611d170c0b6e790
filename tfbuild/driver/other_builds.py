"""What a release needs beside tfbuild's wheels: an sdist, and cibuildwheel's builds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tfbuild.driver.request import Request
from tfbuild.platforms import CPUS, PYTHONS, Python, target_id
from tfbuild.project.metadata import Project
from tfbuild.project.source import read_pyproject
from tfbuild.settings.cibuildwheel_builds import (
    CPYTHONS,
    USUAL_ARCHS,
    Build,
    Selection,
    architectures,
)
from tfbuild.settings.cibuildwheel_sources import OptionLevels
from tfbuild.settings.config import matches
from tfbuild.settings.model import Settings
from tfbuild.toolchain.toolchain import has_pinned_python

_OWN_PYTHONS = {Python(name).abi: Python(name) for name in PYTHONS}


def cibuildwheel_folders(project: Project) -> list[Path]:
    return [project.folder, project.source.root]


def committed_options(project: Project, platform: str) -> OptionLevels:
    """Without this machine's CIBW_* variables, which no job would have."""
    return OptionLevels(cibuildwheel_folders(project), {}, platform)


def can_make_nightly_sdist(project: Project) -> bool:
    """Its name and version are rewritten in the [project] table."""
    return "project" in read_pyproject(project.folder)


def needs_sdist(request: Request) -> bool:
    """As the files say, since only one of a release's jobs makes it."""
    is_possible = not request.settings.nightly or can_make_nightly_sdist(request.project)
    return request.config.committed().resolve().sdist and is_possible


def other_builds(request: Request) -> list[Build]:
    """Those that the project selects on its `other-platforms`."""
    names = request.settings.other_platforms
    platforms = dict.fromkeys("linux" if name == "musllinux" else name for name in names)
    if not platforms:
        return []
    own = replace(request.config.as_files_say().own().resolve(), arch=_planned_archs(request))
    builds: list[Build] = []
    for platform in platforms:
        options = committed_options(request.project, platform)
        selection = Selection(options)
        if platform == "linux":
            selected = list(_on_linux(request, options, is_musl_only="linux" not in names))
        else:
            archs = architectures(options.patterns("archs"), platform, USUAL_ARCHS[platform])
            selected = selection.builds(archs)
        named = selection.named_pythons()
        builds += [
            build
            for build in selected
            if build.is_allowed_by(request.project.requires_python)
            and _has_python(own, build.python, named, has_table=bool(options))
        ]
    return builds


def _planned_archs(request: Request) -> tuple[str, ...]:
    return tuple(dict.fromkeys(target.platform.arch for target in request.release_targets()))


def _on_linux(request: Request, options: OptionLevels, *, is_musl_only: bool) -> Iterator[Build]:
    planned = {target.plain_id for target in request.release_targets()}
    archs = list(_planned_archs(request))
    if options.patterns("archs") and not is_musl_only:
        archs += architectures(options.patterns("archs"), "linux", USUAL_ARCHS["linux"])
    for build in Selection(options).builds(archs):
        is_wanted = build.libc == "musl" or not (is_musl_only or can_build(build))
        if is_wanted and build.id not in planned:
            yield build


def can_build(build: Build) -> bool:
    """Whether tfbuild has its Python, for its system."""
    python = _OWN_PYTHONS.get(build.python)
    is_known = build.platform == "linux" and build.arch in CPUS
    return is_known and python is not None and has_pinned_python(python, build.arch)


def _has_python(own: Settings, abi: str, named: Sequence[str], *, has_table: bool) -> bool:
    """A CPython that tfbuild's own settings leave out is left out on every platform."""
    if abi not in CPYTHONS:
        return True
    if abi not in _OWN_PYTHONS:
        return abi in named or (has_table and not own.py)
    if own.py and _OWN_PYTHONS[abi].name not in own.py:
        return False
    ids = (target_id(abi, arch, libc) for arch in own.arch for libc in own.libc)
    return any(matches(own.select or "*", name) and not matches(own.skip, name) for name in ids)
