"""One step's private folders, mounted in a root, and running commands there."""

import shutil
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from tfbuild import archives
from tfbuild.backend import environments, variables
from tfbuild.backend.environments import Pin
from tfbuild.backend.session import Session
from tfbuild.errors import Error, UsageError
from tfbuild.executors.base import Command
from tfbuild.files import walk
from tfbuild.network import fetch
from tfbuild.plan import Target
from tfbuild.platforms import Platform
from tfbuild.settings.values import Download
from tfbuild.toolchain import paths
from tfbuild.toolchain.root import Mount, Root

_ENTRY = "enter.sh"


class StepFailed(Error):
    """A command in the root failed; the log tells why."""


class Workspace:
    def __init__(
        self, session: Session, target: Target, root: Root, folder: Path, log: Path
    ) -> None:
        self.session, self.target, self.root = session, target, root
        self.folder, self.log = folder, log
        self.toolchain = session.toolchain(target)
        self.gpu = False
        self.places = {
            "project": paths.PROJECT,
            "package": str(PurePosixPath(paths.PROJECT, target.settings.package)),
            "downloads": paths.DOWNLOADS,
            "prefix": paths.PREFIX,
        }
        self.tmp = self.writable("/tmp")
        self.step = self.writable(paths.STEP)
        self.project = self.writable(paths.PROJECT)
        self.venv = self.writable(paths.VENV)
        self.export({"VIRTUAL_ENV": paths.VENV, "TFBUILD_DOWNLOADS": paths.DOWNLOADS})
        self.export(
            {"TFBUILD_TARGET_ARCH": target.platform.arch, "TFBUILD_TARGET_VARIANT": target.variant}
        )

    def writable(self, path: str) -> Path:
        folder = self.folder / path.strip("/").replace("/", "-")
        folder.mkdir(exist_ok=True)
        self.mount(path, folder, writable=True)
        return folder

    def mount(self, path: str, host: Path, *, writable: bool = False) -> None:
        self.root = self.root.plus({path: Mount(host, writable)})

    def export(self, env: dict[str, str]) -> None:
        self.root = self.root.plus({}, env)

    def add_project(self, only: Iterable[str] | None = None) -> None:
        snapshot = self.session.snapshot(self.target)
        snapshot.copy_to(self.project, only)
        for path, host in snapshot.mounts().items() if only is None else ():
            self.mount(path, host)

    def add_requirements(self, pins: Sequence[Pin], platform: Platform) -> None:
        prefix = environments.install(self.session, self.target, pins, platform)
        self.mount(paths.REQUIREMENTS, prefix)
        environments.link_into(self.venv, prefix, paths.REQUIREMENTS)

    def add_downloads(self, downloads: Sequence[Download]) -> None:
        """Each step gets its own copies, as much software builds inside its source."""
        if len({each.name for each in downloads}) < len(downloads):
            raise UsageError("two downloads have the same name", "give each its own `name`")
        for download in downloads:
            source, copy = (
                fetched(self.session, download),
                self.writable(paths.DOWNLOADS) / download.name,
            )
            if download.unpack:
                shutil.copytree(source, copy, symlinks=True)
            else:
                shutil.copyfile(source, copy)

    def provide(self, script: Path) -> str:
        """Makes one of tfbuild's own scripts available, and returns its path in the root."""
        shutil.copyfile(script, self.step / script.name)
        return f"{paths.STEP}/{script.name}"

    def status_of(self, argv: Sequence[str], cwd: str, *, attached: bool = False) -> int:
        """Runs with the variables of the project's settings."""
        settings = self.target.settings
        exports = variables.exports(settings, self.session.environ, build=self.root.role == "build")
        script = "\n".join(["set -e", *exports, 'exec "$@"', ""])
        (self.step / _ENTRY).write_text(script, "utf-8", "surrogateescape")
        entered = ("/bin/bash", f"{paths.STEP}/{_ENTRY}", *argv)
        command = Command(
            entered, cwd, None if attached else self.log, settings.allow_network, self.gpu
        )
        status = self.session.executor.run(self.root, command)
        self._drop_links()
        return status

    def _drop_links(self) -> None:
        """tfbuild reads and writes the step folder from outside, where links lead to the host."""
        for name in list(walk(self.step)):
            if not stat.S_ISREG((self.step / name).lstat().st_mode):
                (self.step / name).unlink()

    def run(self, what: str, argv: Sequence[str], cwd: str = paths.PROJECT) -> None:
        self.say(f"--- {what}")
        if status := self.status_of(argv, cwd):
            raise StepFailed(f"{what} failed with exit status {status}")

    def shell(self, what: str, script: str, cwd: str = paths.PROJECT) -> None:
        if script:
            self.run(what, ("/bin/bash", "-c", variables.fill(script, self.places)), cwd)

    def say(self, line: str) -> None:
        with self.log.open("a") as log:
            log.write(line + "\n")

    def locate(self, path: str) -> Path | None:
        return self.root.locate(path, self.session.executor.folder_of)


def fetched(session: Session, download: Download) -> Path:
    gone = "correct the URL in the `download` setting"
    file = fetch(download.url, download.sha256, session.cache, session.network, vanished=gone)
    return archives.unpacked(file, download.sha256, session.cache) if download.unpack else file
