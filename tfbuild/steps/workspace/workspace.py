"""One step's private folders, mounted in a root, and running commands there."""

import os
import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tfbuild import archives, resources
from tfbuild.backend import variables
from tfbuild.backend.adjustments import Adjustments
from tfbuild.driver.run import Run
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.executors.base import Command
from tfbuild.files import read_start, writing_to
from tfbuild.locks.downloads_lock import Fetched
from tfbuild.locks.inputs import LockInputs
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin
from tfbuild.network import fetch
from tfbuild.plan import Target
from tfbuild.project.needs import RootKind
from tfbuild.resolve.requirements import unmet
from tfbuild.settings.values import Download
from tfbuild.steps.workspace import diagnosis, environments, stand_ins, step_proxy
from tfbuild.steps.workspace.strict_shell import strict
from tfbuild.toolchain import paths
from tfbuild.toolchain.root import Mount, Root
from tfbuild.util import events, process
from tfbuild.util.redaction import redact, redact_file
from tfbuild.util.trees import remove

ENTRY = "enter.sh"
_LAST_COMMAND = "last-command"
# On the hook's own first line, so that bash's messages have its line numbers.
_HOOK_START = (
    f"PATH={paths.STAND_INS}/bin:$PATH; "
    f"""trap 'echo "$BASH_COMMAND" > {paths.STEP}/{_LAST_COMMAND}' EXIT; """
)
_MAX_ANSWER_BYTES = 16 * 10**6
_STEP_DEPTH = 3  # output/NAME.dist-info/METADATA


class Call(NamedTuple):
    """One command of a step."""

    what: str
    argv: tuple[str, ...]
    cwd: str


class Workspace:
    """The writable folders of one step. Nothing that a command leaves in them is trusted."""

    def __init__(self, run: Run, target: Target, root: Root, folder: Path, log: Path) -> None:
        self.run, self.target, self.root = run, target, root
        self.folder, self.log = folder.resolve(), log
        self.machine = run.machine
        self.toolchain = run.machine.toolchain(target)
        self.gpu = False
        self.kind: RootKind = "test" if root.role == "test" else "build"
        self.python = target.python  # the venv's
        self.pins: tuple[Pin, ...] = ()
        self.adjustments = Adjustments()
        self.last_call: Call | None = None
        self.warnings: list[str] = []  # kept with the step's result, so that a reuse repeats them
        self.proxy = step_proxy.StepProxy(run.machine, run.downloads, for_java=target.has_bazel)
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

    def add_project(self, only: Iterable[str] | None = None, prepared: Path | None = None) -> None:
        """Copies in the source and its git state, or `only` these files, or a `prepared` copy."""
        snapshot = self.run.snapshot(self.target)
        if snapshot.subfolder:
            # Only from its place in the repository can a build reach what lies above it.
            self.source = self.writable(paths.REPOSITORY)
            self.project = self.source / snapshot.subfolder
            self.mount(paths.PROJECT, self.project, writable=True)
            inside = PurePosixPath(paths.REPOSITORY, snapshot.subfolder)
            self.places["project"] = str(inside)
            self.places["package"] = str(inside / self.target.settings.package)
        if prepared:
            shutil.copytree(prepared, self.source, symlinks=True, dirs_exist_ok=True)
        else:
            snapshot.copy_to(self.source, only)
        if only is None:
            for path, host in snapshot.mounts().items():
                self.mount(path, host)

    def release_project(self) -> None:
        """After the last command of a step that did not fail."""
        if self.run.optional_project:
            self.run.snapshot(self.target).release(self.source)

    def add_requirements(self, prefix: Path) -> None:
        """Makes the wheels that are installed there importable, in place of any earlier ones."""
        if earlier := self.root.mounts.get(paths.REQUIREMENTS):
            environments.unlink_from(self.venv, earlier.host, paths.REQUIREMENTS)
        self.mount(paths.REQUIREMENTS, prefix)
        environments.link_into(self.venv, prefix, paths.REQUIREMENTS)

    def make_venv(self, base: str, *, for_hooks: bool) -> None:
        """For the Python at `base`. It is also where a manylinux image has that Python."""
        environments.make_venv(self.venv, self.python, base)
        self.mount(paths.manylinux_python(self.python), self.venv, writable=True)
        if for_hooks:
            self._has_stand_ins = True
            self.mount(paths.STAND_INS, stand_ins.folder(self.machine))
            stand_ins.add_to_venv(self.venv, self.python)

    def add_downloads(self, downloads: Sequence[Download]) -> None:
        """Each step gets its own copies, as much software builds inside its source."""
        for download in downloads:
            source = fetch_download(self.machine, download)
            copy = self.writable(paths.DOWNLOADS) / download.name
            if download.unpack:
                shutil.copytree(source, copy, symlinks=True)
            else:
                shutil.copyfile(source, copy)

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
        exports = list(variables.exports(settings, self.run.environ, build=is_build))
        if variables.sets_library_path(settings) and (own := self.root.env.get("LD_LIBRARY_PATH")):
            # It stands for folders that a real system's loader searches whatever is set.
            exports.append(f"export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{own}")
        python = paths.python(
            self.python, self.machine.host if is_build else self.target.platform.arch
        )
        opening = [] if settings.allow_network else [step_proxy.open_port(python)]
        self.write(ENTRY, "\n".join(["set -e", *opening, *exports, 'exec "$@"', ""]))
        remove(self.step / stand_ins.STOP)
        is_interactive = attached and os.isatty(0)
        command = Command(
            ("/bin/bash", f"{paths.STEP}/{ENTRY}", *argv),
            cwd,
            None if attached else self.log,
            settings.allow_network,
            self.gpu,
            0 if is_interactive else self.run.settings.timeout,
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
        log = command.log.stat() if command.log else None
        try:
            return self.machine.executor.run(root or self.root, command)
        finally:
            _keep_plain_files(self.step, _STEP_DEPTH)
            if command.log and log:
                if command.log.stat().st_mode != log.st_mode:  # the command had it open
                    command.log.chmod(stat.S_IMODE(log.st_mode))
                redact_file(command.log, log.st_size)

    def check_call(self, what: str, argv: Sequence[str], cwd: str = "") -> None:
        """Raises diagnosis.CommandFailed unless it succeeds. It starts in the project, by default."""
        start, kills = self.log_size(), resources.out_of_memory_kills()
        self.write_log(f"--- {what}")
        self.last_call = Call(what, tuple(argv), cwd or self.places["project"])
        try:
            status = self.status_of(argv, self.last_call.cwd)
        except process.TimedOut:
            failure = diagnosis.timed_out(what, self.run.settings.timeout, self.log, start)
            raise self.proxy.explained(failure) from None
        self.proxy.require_served(what)
        if self._has_stand_ins:
            self._require_needs_met(what)
        if status:
            ran_out = resources.out_of_memory_kills() > kills
            failure = diagnosis.failed(what, status, self.log, start, killed_for_memory=ran_out)
            if (self.step / stand_ins.STOP).exists():
                failure.message = f"{what} was stopped after curl failed three times for one URL"
            raise self.proxy.explained(failure)
        if self.kind != "test":
            self.proxy.require_pinned(what)
            if "download" not in self.target.settings.waive:
                self.proxy.require_no_outage(what)
        for problem in self.proxy.problems():
            self.warn(f"{what} went on without a download: {problem.message}; {problem.hint}")

    def fetched(self) -> set[Fetched]:
        """What its commands have downloaded."""
        return self.proxy.fetched(self.read(step_proxy.CHECKOUTS))

    def _require_needs_met(self, what: str) -> None:
        """Raises MoreNeeded if the command asked a stand-in for what the root lacks."""
        text = self.read(stand_ins.ASKED)
        remove(self.step / stand_ins.ASKED)
        asked = stand_ins.HookCalls(text, what, self.kind, self.target, self.run.optional_project)
        need, needs = asked.need(), self.target.needs
        wanted = LockInputs({what: tuple(map(str, applying(need.requirements, self.target)))})
        is_met = needs.from_old_lock and not unmet(wanted, self.pins, self.target)
        if need.beyond(needs.of(self.kind)) and not is_met:
            raise stand_ins.MoreNeeded(self.kind, need)
        for warning in asked.warnings():
            self.warn(warning)

    def warn(self, text: str) -> None:
        self.warnings.append(redact(text))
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
        except diagnosis.CommandFailed as failure:
            project = self.run.optional_project
            is_sdist = project is not None and project.source.comes_from_sdist
            raise diagnosis.hook_failed(name, self.read(_LAST_COMMAND), failure, is_sdist) from None

    def write_log(self, line: str) -> None:
        with writing_to(self.log), self.log.open("a") as log:
            log.write(line + "\n")

    def log_size(self) -> int:
        return self.log.stat().st_size if self.log.exists() else 0

    def locate(self, path: str) -> Path | None:
        """Where a file of the root lies on the host; None if there is no such file."""
        return self.root.locate(path, self.machine.executor.folder_of)

    def resolve(self, path: str) -> str | None:
        """A path of the root, with its links followed."""
        return self.root.resolve(path, self.machine.executor.folder_of)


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


def fetch_archive(machine: Machine, download: Download) -> Path:
    """The file in the cache, as it was served."""
    gone = "correct the URL in the `download` setting"
    return fetch(download.url, download.sha256, machine.cache, machine.network, vanished=gone)


def fetch_download(machine: Machine, download: Download) -> Path:
    """The file in the cache, or its folder if it is to be unpacked."""
    file = fetch_archive(machine, download)
    return archives.unpacked(file, download.sha256, machine.cache) if download.unpack else file
