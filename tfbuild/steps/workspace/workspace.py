"""One step's private folders, mounted in a root, and running commands there."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tfbuild import archives, resources
from tfbuild.backend import variables
from tfbuild.errors import CommandFailed, Error
from tfbuild.executors.base import Command
from tfbuild.files import writing_to
from tfbuild.locks.downloads_lock import Fetched
from tfbuild.settings.values import Download
from tfbuild.steps.action import REQUIREMENTS, Call, Shell, download_role
from tfbuild.steps.context import StepContext
from tfbuild.steps.result import WORKSPACE, GccRuntime, HookNeeds, Incomplete
from tfbuild.steps.workspace import diagnosis, environments, excerpt, stand_ins, step_proxy
from tfbuild.steps.workspace.hook_calls import HookCalls
from tfbuild.steps.workspace.live_output import following
from tfbuild.steps.workspace.strict_shell import strict
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import NO_GCC_RUNTIME
from tfbuild.toolchain.recipe_steps import write
from tfbuild.toolchain.root import Mount, Root
from tfbuild.util import events, process
from tfbuild.util.redaction import redact, redact_file
from tfbuild.util.text import read_start
from tfbuild.util.trees import remove

_ENTRY = "enter.sh"
_KILLED = "killed"  # the launcher writes it
_LAST_COMMAND = "last-command"
# On the hook's own first line, so that bash's messages have its line numbers.
_HOOK_START = (
    f"PATH={paths.STAND_INS}/bin:$PATH; "
    f"""trap 'echo "$BASH_COMMAND" > {paths.STEP}/{_LAST_COMMAND}' EXIT; """
)
_MAX_ANSWER_BYTES = 16 * 10**6
_STEP_DEPTH = 3  # output/NAME.dist-info/METADATA


class Workspace:
    """The writable folders of one step. Nothing that a command leaves in them is trusted."""

    def __init__(self, context: StepContext, root: Root, folder: Path) -> None:
        target = context.action.target
        self.context = context
        self.action = context.action
        self.target = target
        self.toolchain = context.toolchain
        self.services = context.services
        self.folder_of = context.services.executor.folder_of
        self.root = root
        self.folder = folder.resolve()
        self.log = context.log
        self.last_call: Call | None = None
        self.proxy = step_proxy.StepProxy(context.services, for_java=target.has_bazel)
        self._has_stand_ins = False
        self.places = {
            "project": paths.PROJECT,
            "package": str(PurePosixPath(paths.PROJECT, target.settings.package)),
            "downloads": paths.DOWNLOADS,
            "prefix": paths.PREFIX,
        }
        self.tmp = self.writable("/tmp")
        self.step = self.writable(paths.STEP)
        # On the host. They differ if the project is in a subfolder of its repository.
        self.source = self.project = self.writable(paths.PROJECT)
        self.venv = self.writable(paths.VENV)
        self.export({"VIRTUAL_ENV": paths.VENV, "TFBUILD_DOWNLOADS": paths.DOWNLOADS})
        self.export(
            {"TFBUILD_TARGET_ARCH": target.platform.arch, "TFBUILD_TARGET_VARIANT": target.variant}
        )

    def writable(self, path: str) -> Path:
        """Mounts a private folder at `path`, and returns where it is on the host."""
        folder = self.folder / path.strip("/").replace("/", "-")
        folder.mkdir(exist_ok=True)
        self.mount(path, folder, writable=True)
        return folder

    def mount(self, path: str, host: Path, *, writable: bool = False) -> None:
        self.root = self.root.plus({path: Mount(host, writable)})

    def export(self, env: dict[str, str]) -> None:
        self.root = self.root.plus({}, env)

    def add_project(self, prepared: Path | None = None) -> None:
        """Copies in the source and its git state, or a copy that before-all has `prepared`."""
        source = self.context.source
        if source.subfolder:
            # Only from its place in the repository can a build reach what lies above it.
            self.source = self.writable(paths.REPOSITORY)
            self.project = self.source / source.subfolder
            self.mount(paths.PROJECT, self.project, writable=True)
            inside = PurePosixPath(paths.REPOSITORY, source.subfolder)
            self.places["project"] = str(inside)
            self.places["package"] = str(inside / self.target.settings.package)
        if prepared:
            shutil.copytree(prepared, self.source, symlinks=True, dirs_exist_ok=True)
        else:
            source.copy_to(self.source)
            for name, text in self.action.added_files.items():
                if (self.source / name).parent.is_dir():  # before-all may have only some folders
                    write(self.source / name, text)
        for path, host in source.mounts().items():
            self.mount(path, host)

    def make_venv(self, base: str, *, for_hooks: bool) -> None:
        """For the Python at `base`. It is also where a manylinux image has that Python."""
        python = self.target.python
        environments.make_venv(self.venv, python, base)
        self.mount(paths.manylinux_python(python), self.venv, writable=True)
        if for_hooks:
            self._has_stand_ins = True
            self.mount(paths.STAND_INS, stand_ins.folder(self.services, self.target.platform))
            stand_ins.add_to_venv(self.venv, python)

    def add_requirements(self) -> None:
        """Makes the action's pins importable. What the venv has already, it keeps."""
        prefix = self.context.trees[REQUIREMENTS]
        self.mount(paths.REQUIREMENTS, prefix)
        environments.link_into(self.venv, prefix, paths.REQUIREMENTS)

    def add_downloads(self, downloads: Sequence[Download]) -> None:
        """Each step gets its own copies, as much software builds inside its source."""
        for download in downloads:
            copy = self.writable(paths.DOWNLOADS) / download.name
            if download.unpack:
                shutil.copytree(self.pristine(download), copy, symlinks=True)
            else:
                shutil.copyfile(self.pristine(download), copy)

    def pristine(self, download: Download) -> Path:
        """The file in the cache, or its folder if it is to be unpacked."""
        file = self.context.trees[download_role(download.name)]
        if download.unpack:
            return archives.unpacked(file, download.sha256, self.services.cache)
        return file

    @contextmanager
    def kept_on_failure(self) -> Iterator[None]:
        """If a command's failure ends the block, the folders move to the step's output."""
        try:
            yield
        except CommandFailed:
            if self.last_call and not isinstance(self.action.step, Shell):
                remove(self.step / _ENTRY)  # it holds the values of passed variables
                self.folder.rename(self.context.output / WORKSPACE)
                self.context.result.failed_call = self.last_call
            raise

    def release_project(self) -> None:
        """After the last command of a step that did not fail."""
        if self.context.optional_source:
            self.context.source.release(self.source)

    def adopt(self, folder: Path) -> None:
        """Takes the folders that a failed step of the same kind left, in place of its own."""
        own = self.folder

        def moved(path: Path) -> Path:
            return folder / path.relative_to(own) if path.is_relative_to(own) else path

        mounts = {
            path: replace(mount, host=moved(mount.host)) for path, mount in self.root.mounts.items()
        }
        self.root = replace(self.root, mounts=mounts)
        self.folder = folder
        self.tmp = moved(self.tmp)
        self.step = moved(self.step)
        self.source = moved(self.source)
        self.project = moved(self.project)
        self.venv = moved(self.venv)

    def write(self, name: str, text: str) -> None:
        """Puts a file in the step's folder, in place of whatever the project's code left there."""
        remove(self.step / name)
        with writing_to(self.step / name):
            (self.step / name).write_bytes(text.encode(errors="surrogateescape"))

    def read(self, name: str) -> str:
        """The start of a file that a command left in the step's folder; empty if there is none."""
        path = self.step / name
        return (
            read_start(path, _MAX_ANSWER_BYTES).decode(errors="replace") if path.is_file() else ""
        )

    def provide(self, script: Path) -> str:
        """Makes one of tfbuild's own scripts available, and returns its path in the root."""
        self.write(script.name, script.read_text("utf-8"))
        return f"{paths.STEP}/{script.name}"

    def status_of(self, argv: Sequence[str], cwd: str, *, attached: bool = False) -> int:
        """Runs the project's code, with the variables and the time limit of its settings."""
        settings = self.target.settings
        is_build = self.root.role == "build"
        exports = list(variables.exports(settings, self.action.variables, build=is_build))
        if variables.sets_library_path(settings) and (own := self.root.env.get("LD_LIBRARY_PATH")):
            # It stands for folders that a real system's loader searches whatever is set.
            exports.append(f"export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{own}")
        arch = self.action.host if is_build else self.target.platform.arch
        python = paths.python(self.target.python, arch)
        opening = [] if settings.allow_network else [step_proxy.open_port(python)]
        self.write(_ENTRY, "\n".join(["set -e", *opening, *exports, 'exec "$@"', ""]))
        remove(self.step / stand_ins.STOP)
        is_interactive = attached and os.isatty(0)
        command = Command(
            ("/bin/bash", f"{paths.STEP}/{_ENTRY}", *argv),
            cwd,
            None if attached else self.log,
            settings.allow_network,
            bool(self.action.gpu),
            0 if is_interactive else self.services.timeout,
            stop_file=self.step / stand_ins.STOP if self._has_stand_ins else None,
        )
        if settings.allow_network:
            return self.execute(command)
        with self.proxy.serving() as folder:
            root = self.root.plus({paths.PROXY: Mount(folder)}, self.proxy.variables())
            return self.execute(command, root)

    def execute(self, command: Command, root: Root | None = None) -> int:
        """Every command in this workspace starts here, so that nothing it leaves is trusted."""
        if self.project != Path(os.path.realpath(self.project)) or not self.project.is_dir():
            # Mounting it would follow the link on the host.
            raise Error(f"the project's code removed {self.places['project']}, or made it a link")
        if self.services.offers and paths.OFFERS in self.root.mounts:
            self.services.offers.announce(self.root)
        log = command.log.stat() if command.log else None
        try:
            with following(command.log, self.context.subject) if command.log else nullcontext():
                return self.services.executor.run(root or self.root, command)
        finally:
            _keep_plain_files(self.step, _STEP_DEPTH)
            if command.log and log:
                if command.log.stat().st_mode != log.st_mode:  # the command had it open
                    command.log.chmod(stat.S_IMODE(log.st_mode))
                redact_file(command.log, log.st_size)

    def check_call(self, what: str, argv: Sequence[str], cwd: str = "") -> None:
        """Raises CommandFailed unless it succeeds. It starts in the project, by default."""
        start = self.log_size()
        kills = resources.out_of_memory_kills()
        self.write_log(f"--- {what}")
        self.last_call = Call(what, tuple(argv), cwd or self.places["project"])
        try:
            status = self.status_of(argv, self.last_call.cwd)
        except process.TimedOut:
            failure = diagnosis.timed_out(what, self.services.timeout, self.log, start)
            raise self.proxy.explained(failure) from None
        self._report_killed_compilers()
        self.proxy.require_served(what)
        if self._has_stand_ins:
            self._require_needs_met(what)
        if self._lacks_gcc_runtime():
            raise Incomplete(GccRuntime())
        if status:
            ran_out = resources.out_of_memory_kills() > kills
            failure = self.failure(what, status, start, killed_for_memory=ran_out)
            if (self.step / stand_ins.STOP).exists():
                failure.message = f"{what} was stopped after curl failed three times for one URL"
            raise self.proxy.explained(failure)
        if self.root.role != "test":
            self.proxy.require_pinned(what)
            if "download" not in self.target.settings.waive:
                self.proxy.require_no_outage(what)
        for problem in self.proxy.problems():
            self.warn(f"{what} went on without a download: {problem.message}; {problem.hint}")

    def failure(
        self, what: str, status: int, log_start: int, *, killed_for_memory: bool = False
    ) -> CommandFailed:
        """For a command whose output begins at `log_start`."""
        lines = excerpt.read_lines(self.log, log_start)
        hint = diagnosis.full_disk(lines, self.log, self.services.cache.root)
        in_tests = self.root.role == "test"
        failure = diagnosis.failed(
            what, status, lines, self.toolchain.hints, killed_for_memory, in_tests
        )
        failure.hint = hint or failure.hint
        return failure

    def fetched(self) -> set[Fetched]:
        """What its commands have downloaded, and before-all's."""
        before_all = self.context.before_all
        earlier = before_all.result.downloads if before_all else ()
        return self.proxy.fetched(self.read(step_proxy.CHECKOUTS)).union(earlier)

    def _report_killed_compilers(self) -> None:
        for subject in self.read(_KILLED).splitlines():
            text = f"the compiler of {subject} was killed, likely for memory, and ran again alone"
            self.write_log(text)
            events.note(text, self.context.subject)
        remove(self.step / _KILLED)

    def _lacks_gcc_runtime(self) -> bool:
        target = self.target
        can_lack_it = target.platform.is_musl and not target.has_gcc_runtime
        return can_lack_it and NO_GCC_RUNTIME in self.read("trace")

    def _require_needs_met(self, what: str) -> None:
        """Raises Incomplete if the command asked a stand-in for what the root lacks."""
        text = self.read(stand_ins.ASKED)
        remove(self.step / stand_ins.ASKED)
        root = self.action.step.root
        calls = HookCalls(text, what, root, self.target, self.context.optional_project)
        if need := calls.unmet_need():
            # Only running the hook tells the resolver of a login in its URLs.
            self.context.result.is_reusable = redact(text) == text
            raise Incomplete(HookNeeds(root, need))
        for warning in calls.warnings():
            self.warn(warning)

    def warn(self, text: str) -> None:
        self.context.result.warnings.append(redact(text))
        events.warn(text)

    def shell(self, what: str, script: str, cwd: str = "", *, prelude: str = "") -> None:
        """Runs a command with its placeholders filled in, up to its first failure."""
        text = prelude + strict(variables.fill(script, self.places))
        self.check_call(what, ("/bin/bash", "-c", text), cwd)

    def hook(self, name: str, script: str) -> None:
        """Runs a hook as it is written, with the stand-ins first on its PATH."""
        if not script:
            return
        remove(self.step / _LAST_COMMAND)
        if not self.target.settings.allow_network:
            self.write(stand_ins.OFFLINE, "")
        try:
            self.shell(name, script, prelude=_HOOK_START)
        except CommandFailed as failure:
            project = self.context.optional_project
            is_sdist = project is not None and project.source.comes_from_sdist
            raise diagnosis.hook_failed(name, self.read(_LAST_COMMAND), failure, is_sdist) from None

    def write_log(self, line: str) -> None:
        with writing_to(self.log), self.log.open("a") as log:
            log.write(line + "\n")

    def log_size(self) -> int:
        return self.log.stat().st_size

    def locate(self, path: str) -> Path | None:
        """Where a file of the root lies on the host; None if there is no such file."""
        return self.root.locate(path, self.folder_of)

    def resolve(self, path: str) -> str | None:
        """A path of the root, with its links followed."""
        return self.root.resolve(path, self.folder_of)


def _keep_plain_files(folder: Path, depth: int) -> None:
    """tfbuild opens these from outside, where a link leads to the host and a pipe never ends."""
    folder.chmod(stat.S_IRWXU)
    for path in list(folder.iterdir()):
        mode = path.lstat().st_mode
        if stat.S_ISREG(mode):
            path.chmod(0o644)
        elif stat.S_ISDIR(mode) and depth > 1:
            _keep_plain_files(path, depth - 1)
        else:
            remove(path)
