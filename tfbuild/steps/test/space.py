"""Setting up a workspace in the test root."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from tfbuild.locks.hooks_lock import test_command_installs
from tfbuild.steps.action import RunTests
from tfbuild.steps.context import StepContext
from tfbuild.steps.result import JUNIT
from tfbuild.steps.test.install import install
from tfbuild.steps.test.sources import matching_test_sources
from tfbuild.steps.workspace import system_folders
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.root import Root
from tfbuild.wheels.wheel import Wheel

WORKING_FOLDER = "/tmp/test"
_COPY_MATCHES = 'IFS=; shopt -s globstar; cp -a --parents --remove-destination -- $1 "$2"'


@contextmanager
def test_space(context: StepContext, wheel: Wheel | None) -> Iterator[Workspace]:
    """A workspace with the action's pins and any wheel installed."""
    target = context.action.target
    root = _root_for(context, wheel) if wheel else context.toolchain.test_root
    with context.services.cache.scratch() as folder:
        space = Workspace(context, root, folder)
        space.places["junit"] = f"{paths.STEP}/{JUNIT}"
        space.export(
            {"TFBUILD_TARGET": target.id, "PYTEST_ADDOPTS": f"--junitxml={space.places['junit']}"}
        )
        # A crash then names its test, and the log shows how far the tests are.
        space.export({"PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1"})
        (space.tmp / "test").mkdir()
        has_project = context.optional_source and not _only_imports(context)
        if has_project:
            _add_project(space)
        space.add_downloads(target.settings.test_download)
        if wheel:
            space.places["wheel"] = f"/opt/wheel/{wheel.path.name}"
            space.mount(space.places["wheel"], wheel.path.resolve())
            install(wheel, space)  # first, so that it writes through none of the venv's links
        installs = bool(target.settings.before_test) or test_command_installs(target)
        space.make_venv(context.toolchain.target_python.path, for_hooks=installs)
        space.add_requirements()
        context.services.executor.prepare(space.root)
        with space.kept_on_failure():
            yield space
        if has_project:
            space.release_project()


def _only_imports(context: StepContext) -> bool:
    """Then nothing can look at the project, and copying a large one would take most of the time."""
    target = context.action.target
    settings = target.settings
    has_own_code = target.has_tests or settings.before_import or settings.test_sources
    has_variables = settings.environment or settings.test_environment  # which may read its files
    return isinstance(context.action.step, RunTests) and not (has_own_code or has_variables)


def _add_project(space: Workspace) -> None:
    context = space.context
    patterns = space.target.settings.test_sources
    if context.before_all is None:
        space.add_project()
        for pattern in patterns:
            names = matching_test_sources(context.project, context.source, pattern)
            context.source.copy_from_project(space.tmp / "test", names)
        return
    space.add_project(prepared=context.before_all.folder / "source")
    system_folders.restore_for_tests(space, context.before_all.folder)
    for pattern in patterns:
        # before-all may have made or changed them. Its links may be followed only inside the root.
        argv = ("/bin/bash", "-c", _COPY_MATCHES, "-", pattern, WORKING_FOLDER)
        space.check_call("copying test-sources", argv)


def _root_for(context: StepContext, wheel: Wheel) -> Root:
    """With what only some wheels need: a GPU's driver, or X11 and its like."""
    toolchain = context.toolchain
    root = toolchain.test_root
    needed = {library for elf in wheel.elves.values() for library in elf.needed}
    needed.update(context.action.adjustments.libraries)
    folders = [root.env["LD_LIBRARY_PATH"]] if "LD_LIBRARY_PATH" in root.env else []

    def is_test_library(library: str) -> bool:
        folder_of = context.services.executor.folder_of
        return any(root.locate(f"{folder}/{library}", folder_of) for folder in folders)

    wanted = (
        layer
        for name, layer in toolchain.on_demand.items()
        if name in needed and not is_test_library(name)
    )
    layers = list(dict.fromkeys(wanted))
    folders += [f"{layer.path}/lib" for layer in layers]
    driver_stubs = {
        layer.path: layer for name, layer in toolchain.driver_stubs.items() if name in needed
    }
    if context.action.gpu:
        folders.append(paths.DRIVER)
    elif driver_stubs:
        layers += driver_stubs.values()
        folders.append(paths.DRIVER)
    root = replace(root, layers=(*root.layers, *layers))
    return root.plus({}, {"LD_LIBRARY_PATH": ":".join(folders)}) if folders else root
