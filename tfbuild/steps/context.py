"""What a step works with: its action, that action's trees on this machine, and its result."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.executors.base import Executor
from tfbuild.executors.cores import Cores
from tfbuild.project.frozen import FrozenSource
from tfbuild.project.metadata import Project
from tfbuild.proxy.replay import Replay
from tfbuild.steps.action import Action
from tfbuild.steps.records import Stage
from tfbuild.steps.result import Finished, Result
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.root import Root
from tfbuild.toolchain.sets import PackageSet, PinsOf
from tfbuild.toolchain.system_symbols import SystemSymbols
from tfbuild.toolchain.toolchain import Toolchain
from tfbuild.util import events
from tfbuild.util.once import Once


@dataclass(frozen=True)
class Offers:
    """How a step on a cluster offers its compiles to other workers."""

    folder: Path  # holds the socket
    jobs: int  # how many compiles keep all workers busy
    announce: Callable[[Root], None]  # is told the root of each command, before that starts


@dataclass(frozen=True)
class Services:
    """What a machine lends to all of a run's steps. None of it can change a result."""

    cache: Cache
    executor: Executor
    cores: Cores
    own_pins: PinsOf  # tfbuild's, for layers that checks read and no root has
    downloads: Replay  # serves what `Action.downloads` stands for
    timeout: float  # of each command, in seconds; 0 for none
    offers: Offers | None = None
    once: Once = field(default_factory=Once)

    @property
    def jobs(self) -> int:
        """How many compiles a build should start at once."""
        return self.offers.jobs if self.offers else self.cores.count


@dataclass
class StepContext:
    """One action, as it runs on this machine."""

    action: Action
    services: Services
    trees: Mapping[str, Path]  # by role
    optional_source: FrozenSource | None
    before_all: Finished | None
    subject: str  # of its progress messages
    log: Path  # it appends to this
    output: Path  # an empty folder
    objects: Path | None = None  # the compilers' cache, outside the test root
    result: Result = field(default_factory=Result)

    def __post_init__(self) -> None:
        self.log_start = self.log.stat().st_size

    @property
    def source(self) -> FrozenSource:
        """Only the test root can do without one."""
        assert self.optional_source is not None
        return self.optional_source

    @cached_property
    def project(self) -> Project:
        return self.source.read_project(self.action.target.settings.package)

    @property
    def optional_project(self) -> Project | None:
        return self.project if self.optional_source else None

    @cached_property
    def toolchain(self) -> Toolchain:
        return Toolchain(self.action.target, Layers(self.action.host, self._pins_of))

    @property
    def system_symbols(self) -> SystemSymbols:
        return SystemSymbols(self.toolchain.layers, self.services.executor.store)

    def _pins_of(self, wanted: PackageSet) -> tuple[Package, ...]:
        pinned = self.action.toolchain.get(wanted.name)
        return self.services.own_pins(wanted) if pinned is None else pinned

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Shows and times the block."""
        start = time.time()
        try:
            with events.activity(self.subject, name):
                yield
        finally:
            self.result.stages.append(Stage(name, round(start, 3), round(time.time() - start, 3)))

    def deliver(self, file: Path) -> Path:
        """Moves the step's wheel or sdist to the output folder."""
        self.result.file = file.name
        return file.rename(self.output / file.name)
