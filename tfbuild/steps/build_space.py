"""Setting up a workspace in the build root."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfbuild import backend
from tfbuild.platforms import Python
from tfbuild.project.times import FILE_TIME
from tfbuild.steps.action import TARGET_REQUIREMENTS
from tfbuild.steps.context import StepContext
from tfbuild.steps.extension import step_extensions
from tfbuild.steps.workspace import compilers, system_folders
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.python_files import sysconfig_data

_CROSS_PYTHON = Path(backend.__file__).with_name("inside") / "cross_python.py"
_OLDER_HEADERS = "/opt/older-python/include"


@contextmanager
def build_space(context: StepContext) -> Iterator[Workspace]:
    """A workspace with the source, the compilers and the build requirements."""
    target = context.action.target
    before_all = context.before_all
    shared = before_all.folder if before_all and target.shares_before_all else None
    with context.services.cache.scratch() as folder:
        space = Workspace(context, context.toolchain.build_root, folder)
        space.export({"TFBUILD_TARGET": target.id})
        space.add_project(prepared=shared / "source" if shared else None)
        space.add_downloads(target.settings.download)
        compilers.configure(space)
        _make_venv(space)
        for extension in step_extensions():
            extension.configure(space)
        if shared:
            system_folders.restore_for_build(space, shared)
        elif before_all:
            space.mount(paths.PREFIX, before_all.folder / "prefix")
        else:
            space.writable(paths.PREFIX)
        if before_all:
            context.result.warnings += before_all.result.warnings
        if any(pin.name == "cython" for pin in context.action.pins):
            _force_cython_to_rerun(space)
        with space.kept_on_failure():
            yield space
        space.release_project()


def _make_venv(space: Workspace) -> None:
    action = space.action
    toolchain = space.toolchain
    base = toolchain.native_python if action.is_cross_build else toolchain.target_python
    space.make_venv(base.path, for_hooks=bool(space.target.settings.before_build))
    headers = f"include/python{space.target.python.name}"
    (space.venv / "include").mkdir()
    (space.venv / headers).symlink_to(f"{toolchain.target_python.path}/{headers}")
    redirects = _imitate_target_python(space) if action.is_cross_build else {}
    if action.adjustments.headers:
        redirects |= _offer_older_headers(space, Python(action.adjustments.headers))
    compilers.write_table(space, "redirects", redirects)
    space.add_requirements()
    if action.is_cross_build:
        space.mount(paths.TARGET_REQUIREMENTS, space.context.trees[TARGET_REQUIREMENTS])


def _imitate_target_python(space: Workspace) -> dict[str, str]:
    """Has the native Python describe the target's. Returns the compilers' paths to change."""
    toolchain = space.toolchain
    site = space.venv / space.target.python.site_packages
    target_python = space.folder_of(toolchain.target_python)
    data = sysconfig_data(target_python)
    shutil.copyfile(data, site / data.name)
    shutil.copyfile(_CROSS_PYTHON, site / "_tfbuild_cross_python.py")
    (site / "0-tfbuild-cross-python.pth").write_text("import _tfbuild_cross_python\n")
    # CMake asks this script for the module suffix when it is not to run the interpreter.
    for script in target_python.glob("bin/*-config"):
        if not script.is_symlink():
            space.mount(f"{toolchain.native_python.path}/bin/{script.name}", script)
    return {
        toolchain.native_python.path: toolchain.target_python.path,
        f"{paths.VENV}/lib/": f"{paths.TARGET_REQUIREMENTS}/lib/",
        f"{paths.REQUIREMENTS}/": f"{paths.TARGET_REQUIREMENTS}/",
    }


def _offer_older_headers(space: Workspace, older: Python) -> dict[str, str]:
    """Only to the compilers, as CMake refuses headers of another version than its Python."""
    # From tfbuild's own pins, as the manifest does not have this Python's.
    layers = Layers(space.action.host, space.services.own_pins)
    layer = layers.python(older, space.target.platform.arch)
    folder = f"{_OLDER_HEADERS}/python{older.name}"
    space.mount(folder, space.folder_of(layer) / f"include/python{older.name}")
    python = space.target.python
    prefixes = (space.toolchain.target_python.path, paths.VENV, paths.manylinux_python(python))
    return {f"{prefix}/include/python{python.name}": folder for prefix in prefixes}


def _force_cython_to_rerun(space: Workspace) -> None:
    """Has Cython translate again what nothing shows to be up to date."""
    for name in space.context.source.ambiguous_cython_output:
        path = space.source / name
        # before-all may have run, and made a link or a new file of it.
        is_ours = path == Path(os.path.realpath(path)) and path.is_file()
        if is_ours and int(path.stat().st_mtime) == FILE_TIME:
            os.utime(path, (FILE_TIME - 1, FILE_TIME - 1))
