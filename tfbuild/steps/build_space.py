"""A workspace in the build root, and calling the project's PEP 517 backend there."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from tfbuild.backend import kept_warnings, variables
from tfbuild.backend.adjustments import Adjustments, BuildAgain
from tfbuild.driver.failed_steps import keeping_failure
from tfbuild.driver.run import Run
from tfbuild.errors import Error
from tfbuild.locks.downloads_lock import Fetched
from tfbuild.locks.pin import Pin
from tfbuild.parts.bazel import step as bazel
from tfbuild.parts.cuda import toolkit_wheels
from tfbuild.parts.rust import step as rust
from tfbuild.platforms import Platform, Python
from tfbuild.project.times import FILE_TIME
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.kinds import Table
from tfbuild.steps import before_all
from tfbuild.steps.workspace import compilers, excerpt, pkg_config, system_folders
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.paths import INTERPRETER
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.python_files import sysconfig_data
from tfbuild.util import events
from tfbuild.util.trees import remove

T = TypeVar("T")
_INSIDE = Path(variables.__file__).with_name("inside")
_OUTPUT = "output"
_FAILED_IMPORT = re.compile(r"ImportError: |No module named |cannot open shared object file")
_UNMET = "unmet.json"
_OLDER_HEADERS = "/opt/older-python/include"


class BuildSpace(Workspace):
    """A workspace in the build root, with the build requirements installed."""

    def __init__(self, run: Run, requirements: Requirements, folder: Path, log: Path) -> None:
        target = requirements.target
        super().__init__(run, target, run.machine.toolchain(target).build_root, folder, log)
        self._requirements = requirements
        self.dynamic: tuple[str, ...] = ()  # the requirements that the backend asked for
        self.installed: Path | None = None  # by before-all
        self.watches_reads = False  # whether the backend lists its `accesses`

    @property
    def is_cross_build(self) -> bool:
        """Whether a native Python stands in for the target's."""
        emulates = self.target.settings.emulate_build or self.adjustments.emulates
        return self.toolchain.is_cross and not emulates

    @property
    def target_requirements(self) -> str:
        """The prefix whose wheels are for the target. In a cross build, the venv's are not."""
        return paths.TARGET_REQUIREMENTS if self.is_cross_build else paths.REQUIREMENTS

    @property
    def _venv_platform(self) -> Platform:
        if self.is_cross_build:
            return self.target.platform.for_tools(self.machine.host)
        return self.target.platform

    def fetched(self) -> set[Fetched]:
        return super().fetched() | (before_all.fetched(self.installed) if self.installed else set())

    def make_empty_venv(self) -> None:
        target = self.target
        base = paths.python(target.python, self._venv_platform.arch)
        self.make_venv(base, for_hooks=bool(target.settings.before_build))
        headers = f"include/python{target.python.name}"
        (self.venv / "include").mkdir()
        (self.venv / headers).symlink_to(f"{self.toolchain.target_python.path}/{headers}")
        redirects = self._imitate_target_python() if self.is_cross_build else {}
        if self.adjustments.headers:
            redirects |= self._offer_older_headers(Python(self.adjustments.headers))
        compilers.write_table(self, "redirects", redirects)

    def use(self, pins: tuple[Pin, ...]) -> None:
        """Replaces the venv's requirements. What before-build has put there stays."""
        self.pins = pins
        self.add_requirements(self._requirements.install("build", pins, self._venv_platform))
        if self.is_cross_build:
            for_target = self._requirements.install("build", pins, self.target.platform)
            self.mount(paths.TARGET_REQUIREMENTS, for_target)
        toolkit_wheels.offer(self, self.target_requirements)
        bazel.configure(self, str(self.installed or ""))
        if any(pin.name == "cython" for pin in pins):
            self._force_cython_to_rerun()

    def _force_cython_to_rerun(self) -> None:
        """Has Cython translate again what nothing shows to be up to date."""
        snapshot = self.run.snapshot(self.target)
        for name in snapshot.ambiguous_cython_output:
            path = self.source / name
            # The project's code may have run, and made a link or a new file of it.
            is_ours = path == Path(os.path.realpath(path)) and path.is_file()
            if is_ours and int(path.stat().st_mtime) == FILE_TIME:
                os.utime(path, (FILE_TIME - 1, FILE_TIME - 1))

    def _imitate_target_python(self) -> dict[str, str]:
        """Has the native Python describe the ARM64 one. Returns the compilers' paths to change."""
        site = self.venv / self.target.python.site_packages
        target_python = self.machine.store.folder_of(self.toolchain.target_python)
        data = sysconfig_data(target_python)
        shutil.copyfile(data, site / data.name)
        shutil.copyfile(_INSIDE / "cross_python.py", site / "_tfbuild_cross_python.py")
        (site / "0-tfbuild-cross-python.pth").write_text("import _tfbuild_cross_python\n")
        # CMake asks this script for the module suffix when it is not to run the interpreter.
        for script in target_python.glob("bin/*-config"):
            if not script.is_symlink():
                self.mount(f"{self.toolchain.native_python.path}/bin/{script.name}", script)
        return {
            self.toolchain.native_python.path: self.toolchain.target_python.path,
            f"{paths.VENV}/lib/": f"{paths.TARGET_REQUIREMENTS}/lib/",
            f"{paths.REQUIREMENTS}/": f"{paths.TARGET_REQUIREMENTS}/",
        }

    def _offer_older_headers(self, older: Python) -> dict[str, str]:
        """Only to the compilers, as CMake refuses headers of another version than its Python."""
        # From tfbuild's own pins, as neither a cache key nor the manifest has this Python's lock.
        layers = Layers(self.machine.host, Pins(self.machine.cache, self.machine.network).of)
        layer = layers.python(older, self.target.platform.arch)
        folder = f"{_OLDER_HEADERS}/python{older.name}"
        self.mount(folder, self.machine.store.folder_of(layer) / f"include/python{older.name}")
        python = self.target.python
        prefixes = (self.toolchain.target_python.path, paths.VENV, paths.manylinux_python(python))
        return {f"{prefix}/include/python{python.name}": folder for prefix in prefixes}

    def call(self, hook: str, sdist: Path | None = None) -> Path:
        """Runs before-build, then a hook, meeting its dynamic requirements first.

        `hook` is build_wheel, build_sdist, prepare_metadata_for_build_wheel, or "" for none.
        An unpacked `sdist` takes the source's place once before-build has run.
        Returns the folder that holds what it made.
        """
        with self._emulating_if_needed():
            return self._call(hook, sdist)

    def _call(self, hook: str, sdist: Path | None) -> Path:
        self.hook("before-build", self.target.settings.before_build)
        if sdist:
            remove(self.source)
            shutil.copytree(sdist, self.project / self.target.settings.package, symlinks=True)
        asked = self._attempt(hook)
        if asked is not None:
            self.dynamic = tuple(asked)
            if (pins := self._requirements.for_build(asked)) != self.pins:
                self.use(pins)
            if hook and self._attempt(hook) is not None:
                raise Error(
                    "the backend asks for other requirements each time",
                    "list them in build-requires",
                )
        return self.step / _OUTPUT

    def _attempt(self, hook: str) -> list[str] | None:
        """None if the hook ran; otherwise the requirements that it needs first."""
        project, settings = self.run.project, self.target.settings
        config = tuple(
            (key, variables.fill(value, self.places, quote=False))
            for key, value in settings.config_settings
        )
        request = {
            "backend": project.backend,
            "backend_path": project.backend_path,
            "hook": hook,
            "config_settings": Table().show(config),
            "met": self.dynamic,
            "output": f"{paths.STEP}/{_OUTPUT}",
            "jobs": self.machine.jobs,
            "watch": self.watches_reads,
        }
        remove(self.step / _OUTPUT)
        (self.step / _OUTPUT).mkdir()
        self.write("request.json", json.dumps(request))
        remove(self.step / _UNMET)
        for helper in ("parallel.py", "failed_extensions.py", "watch_reads.py"):
            self.provide(_INSIDE / helper)
        argv = (INTERPRETER, "-u", self.provide(_INSIDE / "call_backend.py"))
        try:
            self.check_call("the build backend", argv, self.places["package"])
        except CommandFailed as failure:
            if older := self.adjustments.headers:
                failure.message += f", with the headers of Python {older}"
                failure.hint = (
                    f"its abi3 tag claims {older}; raise the tag or requires-python to the oldest "
                    "Python that it compiles for"
                )
                raise
            failure.hint = pkg_config.hint(self, failure.log_excerpt) or failure.hint
            header = re.match(r"the header (\S+) is missing", failure.hint)
            if header and self.run.snapshot(self.target).lacks_ignored(header[1]):
                failure.hint = f"{header[0]}, as git ignores it; name it in `include`"
            raise
        return _requirements(self.read(_UNMET)) if (self.step / _UNMET).exists() else None

    @contextmanager
    def _emulating_if_needed(self) -> Iterator[None]:
        """A build that cannot import its own module may also go on, and leave out its stubs."""
        start = self.log_size()
        try:
            yield
        except CommandFailed:
            self._require_no_foreign_import(start)
            raise
        self._require_no_foreign_import(start)

    def _require_no_foreign_import(self, log_start: int) -> None:
        """Raises BuildAgain if an import failed, and the build had made a module of that name."""
        if not self.is_cross_build:
            return
        lines = excerpt.read_lines(self.log, log_start)
        errors = " ".join(line for line in lines if _FAILED_IMPORT.search(line))
        made = compilers.traced(compilers.trace(self), "made")
        stems = {Path(file).name.partition(".")[0] for file in made}
        # cargo's libdemo.so becomes the module demo.
        names = stems | {stem.removeprefix("lib").partition("-")[0] for stem in stems}
        if imported := sorted(names.intersection(re.findall(r"\w+", errors))):
            reason = f"under emulation, as the build imports its own module {imported[0]}"
            raise BuildAgain(replace(self.adjustments, emulates=True), reason)


def _requirements(answer: str) -> list[str]:
    try:
        asked = msgspec.json.decode(answer, type=list[str])
        for each in asked:
            Requirement(each)
    except (msgspec.DecodeError, InvalidRequirement) as error:
        raise Error(
            f"the backend's get_requires hook gave no list of requirements: {error}",
            "correct setup_requires, or the hook",
        ) from None
    return asked


@contextmanager
def build_space(
    run: Run,
    requirements: Requirements,
    log: Path,
    adjustments: Adjustments | None = None,
    *,
    by_hand: bool = False,
) -> Iterator[BuildSpace]:
    """A workspace that is ready to build. `by_hand`: for a command of the user's instead."""
    target, pins = requirements.target, requirements.for_build()
    with run.machine.cache.scratch() as folder:
        space = BuildSpace(run, requirements, folder, log)
        space.adjustments = adjustments or Adjustments()
        space.export({"TFBUILD_TARGET": target.id})
        if target.settings.before_all:
            space.installed = before_all.result(run, requirements, log)
            for warning in kept_warnings.read(space.installed):
                space.warn(warning)
        shared = space.installed if target.shares_before_all else None
        space.add_project(prepared=shared / "source" if shared else None)
        space.add_downloads(target.settings.download)
        compilers.configure(space, by_hand=by_hand)
        rust.configure(space, requirements, is_fresh=not shared)
        if shared:
            system_folders.restore_for_build(space, shared)
        elif space.installed:
            space.mount(paths.PREFIX, space.installed / "prefix")
        else:
            space.writable(paths.PREFIX)
        space.make_empty_venv()
        space.use(pins)
        with keeping_failure(space):
            yield space
        space.release_project()


def in_build_space(
    run: Run, requirements: Requirements, log: Path, work: Callable[[BuildSpace], T]
) -> T:
    """Calls `work` with a fresh workspace, until it no longer raises BuildAgain."""
    adjustments, log_start = Adjustments(), 0
    while True:
        try:
            with build_space(run, requirements, log, adjustments) as space:
                log_start = space.log_size()
                return work(space)
        except BuildAgain as again:
            events.note(f"building again {again.reason}", requirements.target.id)
            adjustments = again.adjustments
            os.truncate(log, log_start)
