"""The sources of a run's project and of its requirements, each read once."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tfbuild.engines.machine import Machine
from tfbuild.plan import Target
from tfbuild.project.git import Git
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.util.once import Once


class Snapshots(ExitStack):
    """Builds do not see the `left_out` folders. With `reuses`, large trees' hashes are kept."""

    def __init__(self, machine: Machine, left_out: Sequence[Path], *, reuses: bool) -> None:
        super().__init__()
        self._machine = machine
        self._left_out = left_out
        self._reuses = reuses
        self._once = Once()

    def of(self, project: Project, target: Target) -> Snapshot:
        """The source as this target's steps see it."""
        include = target.settings.include

        def take() -> Snapshot:
            cache = self._machine.cache
            snapshot = Snapshot(
                project.source, include, self._left_out, self._git, cache, reuses=self._reuses
            )
            self.callback(snapshot.close)
            return snapshot

        return self._once((project.source.root, include), take)

    def _git(self) -> Git:
        if program := shutil.which("git"):
            return Git(Path(program))
        return Git(self._machine.store.folder_of(self._machine.layers.tools()) / "bin/git")
