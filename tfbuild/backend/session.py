"""What all steps of one command share. Each part is made when first needed."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tfbuild.cache import Cache, locked
from tfbuild.digests import digest
from tfbuild.errors import UsageError
from tfbuild.files import user_path
from tfbuild.network import Network
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.project.git import Git
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.times import FILE_TIME
from tfbuild.resources import available_jobs
from tfbuild.settings.model import Settings
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.packages import PinTable
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.store import Store
from tfbuild.toolchain.toolchain import Toolchain

if TYPE_CHECKING:
    from tfbuild.executors.base import Executor
    from tfbuild.executors.docker.images import Image

T = TypeVar("T")


def network_of(settings: Settings) -> Network:
    return Network(settings.offline, settings.index_url, settings.channel_mirror)


class Session(ExitStack):
    def __init__(
        self,
        project: Project | None,
        settings: Settings,
        cache: Cache,
        pins: PinTable | None = None,
    ) -> None:
        super().__init__()
        self._project, self.settings, self.cache = project, settings, cache
        self._locked = pins or {}
        self.planned: list[Target] = []  # whose Pythons an image holds when there is no lock
        self.host = host_arch()
        self.network = network_of(settings)
        self.store = Store(cache, self.network)
        self.layers = Layers(self.host, Pins(cache, self.network, pins).of)
        self.jobs = settings.jobs or available_jobs()
        self.environ = dict(os.environ)
        self.output = user_path(settings.output_dir)
        self.left_out = [self.output, cache.root]  # of the source that builds see
        self._made: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}

    def once(self, key: object, make: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
            result: T = self._made[key]
            return result

    @property
    def has_project(self) -> bool:
        return self._project is not None

    @property
    def project(self) -> Project:
        assert self._project is not None
        return self._project

    @property
    def source_date_epoch(self) -> int:
        value = self.environ.get("SOURCE_DATE_EPOCH", "").strip() or str(FILE_TIME)
        if not (value.isascii() and value.isdigit() and len(value) < 20 and int(value) < 1 << 32):
            raise UsageError(f"SOURCE_DATE_EPOCH is {value!r}", "set it to seconds since 1970")
        return int(value)

    def toolchain(self, target: Target) -> Toolchain:
        return self.once(("toolchain", target), lambda: Toolchain(target, self.layers))

    @property
    def executor(self) -> "Executor":
        from tfbuild.executors.choose import choose_executor

        name = self.settings.executor
        return self.once(
            "executor", lambda: choose_executor(name, self.store, self.layers, self._docker)
        )

    def _docker(self) -> "Executor":
        from tfbuild.executors.docker.engine import LOCK, read_image_pins
        from tfbuild.executors.docker.executor import Docker

        pins = read_image_pins(self._project.source.home / LOCK) if self._project else {}
        return Docker(self.store, self.image_of, self.settings.image_repository, pins)

    def image_of(self, target: Target) -> "Image":
        from tfbuild.executors.docker.images import image_name, image_of

        key = ("image", image_name(target))
        return self.once(key, lambda: image_of(target, self.planned, self.layers, self._locked))

    @property
    def executor_name(self) -> str | None:
        return self.executor.name if "executor" in self._made else None

    def snapshot(self, target: Target) -> Snapshot:
        include = target.settings.include

        def take() -> Snapshot:
            return Snapshot(self.project.source, include, self.left_out, self._git, self.cache)

        return self.once(("snapshot", include), take)

    def project_id(self, target: Target) -> str:
        """Keeps projects apart in the cache. A name alone will not do: any project can claim it."""
        snapshot = self.snapshot(target)
        return digest(snapshot.origin, snapshot.subfolder, self.project.package, self.project.name)

    def _git(self) -> Git:
        import shutil

        program = shutil.which("git")
        return Git(
            Path(program) if program else self.store.folder_of(self.layers.tools()) / "bin/git"
        )

    def results(self, target: Target) -> Cache:
        """Where what a build made is kept: for good, or, if it must not be reused, for this run."""
        if not (self.settings.no_cache or target.settings.allow_network):
            return self.cache
        return self.once("private", lambda: self.enter_context(Cache(self.cache.folder())))

    @property
    def jobs_folder(self) -> Path:
        """Holds a lock file per core, which compilers and tests take in turn.

        Builds get it read-only, but for `twins`, which tfbuild never opens.
        """

        def make() -> Path:
            folder = self.cache.folder()
            (folder / "twins").mkdir()
            (folder / "queue").touch()
            for number in range(self.jobs):
                (folder / f"core-{number}").touch()
            return folder

        return self.once("jobs", make)

    @contextmanager
    def core(self) -> Iterator[None]:
        with ExitStack() as held:
            with locked(self.jobs_folder / "queue"):
                held.enter_context(locked(*self.jobs_folder.glob("core-*")))
            yield
