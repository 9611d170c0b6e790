"""One command's work: the machine, the engines and the resolver that all of its targets share."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from tfbuild.cluster.address import require_usable
from tfbuild.engines.base import Engine
from tfbuild.engines.cached import CachedEngine
from tfbuild.engines.local import LocalEngine
from tfbuild.engines.machine import Machine
from tfbuild.engines.stores import Stores
from tfbuild.engines.trees import Trees
from tfbuild.files import user_path
from tfbuild.locks.downloads_lock import DownloadsLock
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.upgrade import Upgrade
from tfbuild.project.metadata import Project
from tfbuild.proxy.replay import Replay
from tfbuild.proxy.upstream import upstream_for
from tfbuild.resolve.actions import Actions
from tfbuild.resolve.python.resolver import PythonResolver
from tfbuild.resolve.requirement_builds import RequirementBuilder
from tfbuild.resolve.resolver import Resolver
from tfbuild.resolve.snapshots import Snapshots
from tfbuild.settings.model import Settings


class Run(ExitStack):
    """Puts the pieces together. Only wheels that are being retested have no project."""

    def __init__(
        self,
        machine: Machine,
        project: Project | None,
        settings: Settings,
        *,
        downloads: Replay | None = None,
        upgrade: Upgrade | None = None,
        environ: Mapping[str, str] | None = None,
        left_out: Sequence[Path] = (),
        cluster: str = "",
    ) -> None:
        """By default, steps get the project's locked downloads and this process's variables.

        Builds see neither the output folder nor the `left_out` ones. With the address of a
        `cluster`, the steps run there.
        """
        super().__init__()
        self.machine = machine
        self.settings = settings
        self.output = user_path(settings.output_dir)
        self.environ = dict(os.environ if environ is None else environ)
        self.downloads = downloads or _locked_downloads(machine, project, settings)
        self.stores = self.enter_context(
            Stores(machine.cache, settings, is_recording=self.downloads.is_recording)
        )
        self.snapshots = self.enter_context(
            Snapshots(machine, [self.output, *left_out], reuses=not settings.no_cache)
        )
        trees = Trees()
        self.engine = self.enter_context(self._engine(trees, cluster))
        actions = Actions(
            machine, self.engine, self.snapshots, trees, self.downloads.key, self.environ
        )
        self.resolver = Resolver(actions, CachedEngine(self.engine, self.stores))
        builder = RequirementBuilder(self.resolver, project)
        self.python = PythonResolver(machine, builder.build, upgrade)

    def _engine(self, trees: Trees, cluster: str) -> Engine:
        if not cluster:
            return LocalEngine(
                self.machine, trees, self.stores, self.downloads, self.settings.timeout
            )
        require_usable(cluster)
        from tfbuild.cluster.engine import ClusterEngine  # Dask is an extra

        return ClusterEngine(self.machine, trees, self.stores, self.downloads, self.settings)


def _locked_downloads(machine: Machine, project: Project | None, settings: Settings) -> Replay:
    lock = LockFolder(project, settings.lock_dir).downloads if project else DownloadsLock()
    upstream = upstream_for(settings, machine.cache)
    return Replay(upstream, lock.pins, is_strict=settings.locked and bool(lock.recorded))
