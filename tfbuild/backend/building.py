"""A workspace in the build root, and calling the project's PEP 517 backend there."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement

from tfbuild.backend import before_all, compilers, environments, variables
from tfbuild.backend.diagnosis import StepFailed
from tfbuild.backend.environments import INTERPRETER, Pin
from tfbuild.backend.session import Session
from tfbuild.backend.workspace import Workspace
from tfbuild.errors import Error
from tfbuild.plan import Target
from tfbuild.project.times import FILE_TIME
from tfbuild.settings.kinds import Table
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.recipes.python import sysconfig_data
from tfbuild.trees import remove, walk

_INSIDE = Path(__file__).with_name("inside")
_OUTPUT = "output"
_UNMET = "unmet.json"

# The pins that meet the static build requirements and these dynamic ones.
Resolve = Callable[[Sequence[str]], tuple[Pin, ...]]


class BuildSpace(Workspace):
    pins: tuple[Pin, ...] = ()
    dynamic: tuple[str, ...] = ()
    installed: Path | None = None  # by before-all

    @property
    def is_posing(self) -> bool:
        """Whether a native Python stands in for the target's."""
        return self.toolchain.emulated and not self.target.settings.emulate_build

    def use(self, pins: tuple[Pin, ...]) -> None:
        """Gives the workspace a fresh venv with these requirements."""
        self.pins, target, host = pins, self.target, self.session.host
        posing = self.is_posing
        arch = host if posing else target.platform.arch
        remove(self.venv)
        self.venv.mkdir()  # fails if anything is left, as that could be a link
        environments.make_venv(self.venv, target.python, paths.python(target.python, arch))
        if posing:
            self._pose_as_target()
        self.add_requirements(
            pins, sets.tools_platform(arch, target.platform.glibc) if posing else target.platform
        )
        if any(pin.name == "cython" for pin in pins):
            self._outdate_doubtful_cython_output()

    def _outdate_doubtful_cython_output(self) -> None:
        """Has Cython translate again what nothing shows to be up to date."""
        snapshot = self.session.snapshot(self.target)
        for name in snapshot.doubtful_cython_output:
            path = self.source / name
            # The project's code may have run, and made a link or a new file of it.
            is_ours = path == Path(os.path.realpath(path)) and path.is_file()
            if is_ours and int(path.stat().st_mtime) == FILE_TIME:
                os.utime(path, (FILE_TIME - 1, FILE_TIME - 1))

    def _pose_as_target(self) -> None:
        """The native Python runs the build, but describes and compiles against the ARM64 one."""
        session, target, python = self.session, self.target, self.target.python
        site = self.venv / python.site_packages
        data = sysconfig_data(session.store.folder_of(self.toolchain.target_python), python)
        shutil.copyfile(data, site / data.name)
        shutil.copyfile(_INSIDE / "pose.py", site / "_tfbuild_pose.py")
        (site / "0-tfbuild-pose.pth").write_text("import _tfbuild_pose\n")
        self.mount(
            paths.TARGET_REQUIREMENTS,
            environments.install(session, target, self.pins, target.platform),
        )
        # CMake asks this script for the module suffix when it is not to run the interpreter.
        for script in session.store.folder_of(self.toolchain.target_python).glob("bin/*-config"):
            if not script.is_symlink():
                self.mount(f"{self.toolchain.native_python.path}/bin/{script.name}", script)
        redirects = {
            self.toolchain.native_python.path: self.toolchain.target_python.path,
            f"{paths.VENV}/lib/": f"{paths.TARGET_REQUIREMENTS}/lib/",
            f"{paths.REQUIREMENTS}/": f"{paths.TARGET_REQUIREMENTS}/",
        }
        compilers.tell(self, "redirects", (path for pair in redirects.items() for path in pair))

    def call(self, hook: str, resolve: Resolve) -> Path:
        """Runs before-build, then a hook, meeting its dynamic requirements first.

        `hook` is build_wheel, build_sdist, prepare_metadata_for_build_wheel, or "" for none.
        Returns the folder that holds what it made.
        """
        self.shell("before-build", self.target.settings.before_build)
        asked = self._attempt(hook)
        if asked is not None:
            self.dynamic = tuple(asked)
            if (pins := resolve(asked)) != self.pins:
                self.use(pins)
            if hook and self._attempt(hook) is not None:
                raise Error(
                    "the backend asks for other requirements each time",
                    "list them in build-requires",
                )
        return self.step / _OUTPUT

    def _attempt(self, hook: str) -> list[str] | None:
        """None if the hook ran; otherwise the requirements that it needs first."""
        project, settings = self.session.project, self.target.settings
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
            "jobs": self.session.jobs,
        }
        remove(self.step / _OUTPUT)
        (self.step / _OUTPUT).mkdir()
        self.write("request.json", json.dumps(request))
        remove(self.step / _UNMET)
        for helper in ("parallel.py", "failed_extensions.py"):
            self.provide(_INSIDE / helper)
        argv = (INTERPRETER, "-u", self.provide(_INSIDE / "call_backend.py"))
        try:
            self.run("the build backend", argv, self.places["package"])
        except StepFailed as failure:
            if self.is_posing and self._imported_foreign_code(failure):
                failure.hint = "the build imports ARM64 code, which needs --emulate-build"
            header = re.match(r"the header (\S+) is missing", failure.hint)
            if header and self.session.snapshot(self.target).lacks_ignored(header[1]):
                failure.hint = f"{header[0]}, as git ignores it; name it in `include`"
            raise
        return _requirements(self.read(_UNMET)) if (self.step / _UNMET).exists() else None

    def _imported_foreign_code(self, failure: StepFailed) -> bool:
        """Whether an import failed, and the build had compiled a module of that name."""
        errors = re.findall(r"(?:ModuleNotFound|Import)Error: (.*)", failure.log_excerpt)
        words = set(re.findall(r"\w+", " ".join(errors)))
        with suppress(OSError):
            for folder in (self.source, self.tmp) if words else ():
                files = (Path(name).name for name in walk(folder) if name.endswith(".so"))
                if any(file.partition(".")[0] in words for file in files):
                    return True
        return False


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
    session: Session, target: Target, pins: tuple[Pin, ...], log: Path, *, by_hand: bool = False
) -> Iterator[BuildSpace]:
    """`by_hand`: for a command of the user's, not the project's build."""
    with session.cache.scratch() as folder:
        space = BuildSpace(session, target, session.toolchain(target).build_root, folder, log)
        space.export({"TFBUILD_TARGET": target.id})
        space.add_project()
        space.add_downloads(target.settings.download)
        compilers.configure(space, by_hand=by_hand)
        if target.settings.before_all:
            space.installed = before_all.prefix(session, target, log)
            space.mount(paths.PREFIX, space.installed / "prefix")
        else:
            space.writable(paths.PREFIX)
        space.use(pins)
        yield space
