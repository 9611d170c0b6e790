"""One command's work on one project: its source, its settings and where its output goes."""

import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.client_settings.model import without_login
from tfbuild.engines.machine import Machine
from tfbuild.errors import UsageError
from tfbuild.files import user_path
from tfbuild.locks.downloads_lock import DownloadsLock
from tfbuild.locks.folder import LockFolder
from tfbuild.plan import Target
from tfbuild.project.git import Git
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.times import FILE_TIME
from tfbuild.proxy.replay import Replay
from tfbuild.proxy.upstream import upstream_for
from tfbuild.remote_cache.results import Results
from tfbuild.settings.model import Settings
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.once import Once


class Run(ExitStack):
    """What all targets of a command share. Only wheels that are being retested have no project."""

    def __init__(
        self,
        machine: Machine,
        project: Project | None,
        settings: Settings,
        downloads: Replay | None = None,
    ) -> None:
        """Without `downloads`, those of the project's lock are served."""
        super().__init__()
        self.machine, self.optional_project, self.settings = machine, project, settings
        self.environ = dict(os.environ)
        self.output = user_path(settings.output_dir)
        self.left_out = [self.output]  # of the source that builds see
        self.once = Once()
        self.failed_steps: Path | None = None  # where their folders are kept, if they are
        self.downloads = downloads or _locked_downloads(machine, project, settings)

    @property
    def project(self) -> Project:
        assert self.optional_project is not None
        return self.optional_project

    @property
    def source_date_epoch(self) -> int:
        """The time that files in a wheel get."""
        value = self.environ.get("SOURCE_DATE_EPOCH", "").strip() or str(FILE_TIME)
        if not (value.isascii() and value.isdigit() and len(value) < 20 and int(value) < 1 << 32):
            raise UsageError(f"SOURCE_DATE_EPOCH is {value!r}", "set it to seconds since 1970")
        return int(value)

    def for_requirement(self, project: Project) -> "Run":
        """For building one of the project's requirements. A path shares the project's snapshot."""

        def start() -> Run:
            run = self.enter_context(Run(self.machine, project, self.settings, self.downloads))
            run.environ, run.left_out = self.environ, self.left_out
            run.output = self.machine.cache.folder()
            if self.optional_project and project.source is self.project.source:
                run.once = self.once
            return run

        return self.once(("requirement", project.folder), start)

    def snapshot(self, target: Target) -> Snapshot:
        """The source as this target's steps see it."""
        include, cache = target.settings.include, self.machine.cache

        def take() -> Snapshot:
            source, reuses = self.project.source, not self.settings.no_cache
            snapshot = Snapshot(source, include, self.left_out, self._git, cache, reuses=reuses)
            self.callback(snapshot.close)
            return snapshot

        return self.once(("snapshot", include), take)

    def project_id(self, target: Target) -> str:
        """Keeps projects apart in the cache. A name alone will not do: any project can claim it."""
        snapshot = self.snapshot(target)
        return digest(snapshot.origin, snapshot.subfolder, self.project.package, self.project.name)

    def result_cache(self, target: Target) -> Results:
        """Where what a build made is kept: for good, or, if it must not be reused, for this run."""
        cache = self.machine.cache
        is_online = target.settings.allow_network or self.downloads.is_recording
        if self.settings.no_cache or is_online:
            return self.once("private", lambda: Results(self.enter_context(Cache(cache.folder()))))
        return self.machine.once("results", lambda: _lasting_results(cache, self.settings))

    def _git(self) -> Git:
        if program := shutil.which("git"):
            return Git(Path(program))
        return Git(self.machine.store.folder_of(self.machine.layers.tools()) / "bin/git")


def _lasting_results(cache: Cache, settings: Settings) -> Results:
    address = without_login(settings.remote_cache).rstrip("/")
    if settings.remote_cache_upload and not address:
        events.warn("nothing is uploaded, as no remote-cache is set")
    if settings.offline or not address:
        return Results(cache, address)
    from tfbuild.remote_cache.entries import Entries
    from tfbuild.remote_cache.server import Server

    server = Server(settings.remote_cache, uploads=settings.remote_cache_upload)
    return Results(cache, address, Entries(server))


def _locked_downloads(machine: Machine, project: Project | None, settings: Settings) -> Replay:
    lock = LockFolder(project, settings.lock_dir).downloads if project else DownloadsLock()
    upstream = upstream_for(settings, machine.cache)
    return Replay(upstream, lock.pins, is_strict=settings.locked and bool(lock.recorded))
