"""A workspace in the build root, and calling the project's PEP 517 backend there."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfbuild.backend import before_all, compilers, environments, variables
from tfbuild.backend.environments import INTERPRETER, Pin
from tfbuild.backend.session import Session
from tfbuild.backend.workspace import Workspace
from tfbuild.errors import Error
from tfbuild.files import remove
from tfbuild.plan import Target
from tfbuild.settings.kinds import Table
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.recipes.python import sysconfig_data

_INSIDE = Path(__file__).with_name("inside")
_OUTPUT = "output"

# The pins that meet the static build requirements and these dynamic ones.
Resolve = Callable[[Sequence[str]], tuple[Pin, ...]]


class BuildSpace(Workspace):
    pins: tuple[Pin, ...] = ()
    dynamic: tuple[str, ...] = ()
    installed: Path | None = None  # by before-all

    def use(self, pins: tuple[Pin, ...]) -> None:
        """Gives the workspace a fresh venv with these requirements."""
        self.pins, target, host = pins, self.target, self.session.host
        posing = self.toolchain.emulated and not target.settings.emulate_build
        arch = host if posing else target.platform.arch
        remove(self.venv)
        environments.make_venv(self.venv, target.python, paths.python(target.python, arch))
        if posing:
            self._pose_as_target()
        self.add_requirements(
            pins, sets.tools_platform(arch, target.platform.glibc) if posing else target.platform
        )
        files = list(self.session.snapshot(target).files)
        compilers.use_cache(
            self,
            files,
            pins,
            target.settings.download,
            self.installed and self.installed.parent.name,
        )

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
        (self.step / _OUTPUT).mkdir(exist_ok=True)
        (self.step / "request.json").write_text(json.dumps(request))
        answer = self.step / "unmet.json"
        answer.unlink(missing_ok=True)
        self.provide(_INSIDE / "parallel.py")
        argv = (INTERPRETER, "-u", self.provide(_INSIDE / "call_backend.py"))
        self.run("the build backend", argv, self.places["package"])
        return list(map(str, json.loads(answer.read_bytes()))) if answer.exists() else None


@contextmanager
def build_space(
    session: Session, target: Target, pins: tuple[Pin, ...], log: Path
) -> Iterator[BuildSpace]:
    with session.cache.scratch() as folder:
        space = BuildSpace(session, target, session.toolchain(target).build_root, folder, log)
        space.export({"TFBUILD_TARGET": target.id})
        space.add_project()
        space.add_downloads(target.settings.download)
        compilers.configure(space)
        if target.settings.before_all:
            space.installed = before_all.prefix(session, target, log)
            space.mount(paths.PREFIX, space.installed / "prefix")
        else:
            space.writable(paths.PREFIX)
        space.use(pins)
        yield space
