"""Letting compilers find the parts of a toolkit that came as build requirements.

A framework's headers include those of cuBLAS and its like, whose wheels the framework brings.
"""

import os
from pathlib import Path

from tfbuild.steps.workspace import compilers
from tfbuild.steps.workspace.installed_wheels import target_requirements
from tfbuild.steps.workspace.workspace import Workspace

_PREFIX = "/opt/toolkit-wheels"


def offer(space: Workspace) -> None:
    """Joins those among the build requirements into one, which is searched after the toolkit."""
    requirements = target_requirements(space)
    host = space.root.mounts[requirements].host
    folders = sorted((host / space.target.python.site_packages).glob("nvidia/*"))
    if not folders:
        return
    joined = space.services.cache.folder()
    for folder in folders:
        for path in (*sorted(folder.glob("include/*")), *sorted(folder.glob("lib/lib*"))):
            _link(joined / path.parent.name, path.name, f"{requirements}/{path.relative_to(host)}")
    space.mount(_PREFIX, joined)
    compilers.add_flags(space, [f"-idirafter{_PREFIX}/include"], [f"-L{_PREFIX}/lib"])
    space.export({"CMAKE_PREFIX_PATH": f"{space.root.env['CMAKE_PREFIX_PATH']}:{_PREFIX}"})


def _link(folder: Path, name: str, destination: str) -> None:
    """A wheel has no libx.so beside libx.so.1, and that is what -lx looks for."""
    folder.mkdir(exist_ok=True)
    stem, is_versioned, _ = name.partition(".so.")
    for alias in (name, f"{stem}.so" if is_versioned else name):
        if not os.path.lexists(folder / alias):
            (folder / alias).symlink_to(destination)
