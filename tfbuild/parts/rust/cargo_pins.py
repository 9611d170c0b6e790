"""The Cargo.lock of each workspace: the project's own, or else one that tfbuild pins."""

import re
from collections.abc import Iterator
from pathlib import Path

from tfbuild.client_settings import cargo
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.upgrade import Upgrade
from tfbuild.parts.rust import cargo_update
from tfbuild.parts.rust.cargo_lock import Crate, crates_in
from tfbuild.parts.rust.layout import Rust, has_rust, rust_in
from tfbuild.parts.rust.workspaces import LOCK, CargoWorkspace, workspaces
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.requirements import Requirements
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.text import read_text

_HEADER = "# Written by `tfbuild lock`, for dependencies "
_WITHOUT_COMMENTS = re.compile(r"\A(#.*\n)*")


class CargoPins:
    """For one target. All is empty if it has no Rust."""

    def __init__(self, requirements: Requirements, snapshot: Snapshot) -> None:
        self._requirements = requirements
        self._snapshot = snapshot
        self._machine = requirements.resolver.machine
        self._target = requirements.target
        project = requirements.project
        settings = self._target.settings
        self._workspaces: list[CargoWorkspace] = []
        if project and has_rust(self._target):
            key = ("cargo workspaces", snapshot, project.folder, settings)
            self._workspaces = self._machine.once(
                key, lambda: workspaces(project, settings, snapshot)
            )
        self._lockless = [
            workspace for workspace in self._workspaces if workspace.dependencies_digest
        ]

    @property
    def rust(self) -> Rust:
        rust = rust_in(self._machine.toolchains.of(self._target).build_root)
        assert rust is not None
        return rust

    def pinned(self) -> dict[str, str]:
        """The text of each lock that the project lacks, by its name in the snapshot."""
        recorded = self._requirements.recorded_files()
        if recorded is not None:
            return recorded
        return {each.file(LOCK): self._lock_for(each) for each in self._lockless}

    def texts(self) -> dict[str, str]:
        """Of all locks, by their names in the snapshot."""
        own = (
            workspace.file(LOCK)
            for workspace in self._workspaces
            if workspace not in self._lockless
        )
        return {name: read_text(self._snapshot.path_of(name)) for name in own} | self.pinned()

    def crates(self) -> list[Crate]:
        """Those of all locks."""
        texts = self.texts()
        return sorted({crate for name, text in texts.items() for crate in crates_in(text, name)})

    def files(self, locks: LockFolder) -> dict[Path, str]:
        """What belongs in the lock folder."""
        return {
            self._path(each, locks): f"{_header(each)}\n{self._lock_for(each)}"
            for each in self._lockless
        }

    def problems(self) -> Iterator[str]:
        """All that is missing or stale in the lock folder."""
        return filter(None, (self._stored(each)[1] for each in self._lockless))

    def _path(self, workspace: CargoWorkspace, locks: LockFolder) -> Path:
        if len(self._lockless) == 1 or workspace.folder == ".":
            return locks.path / LOCK
        return locks.path / f"Cargo_{workspace.folder.replace('/', '_')}.lock"

    def _stored(self, workspace: CargoWorkspace) -> tuple[str, str]:
        """The lock folder's text for it, and why that cannot be used as it is."""
        locks = self._requirements.locks
        if locks is None:
            return "", ""
        path = self._path(workspace, locks)
        if not (locks.toolchain and path.is_file()):
            return "", f"{path.name} is missing from the lock folder"
        text = read_text(path)
        problem = "" if _header(workspace) in text else f"{path.name} is stale: Cargo.toml changed"
        return _WITHOUT_COMMENTS.sub("", text), problem

    def _lock_for(self, workspace: CargoWorkspace) -> str:
        requirements = self._requirements
        upgrade = requirements.resolver.upgrade
        old, problem = self._stored(workspace)
        if upgrade and upgrade.everything:
            old = ""
        freed = [
            f"{crate.name}@{crate.version}"
            for crate in crates_in(old, LOCK)
            if (upgrade or Upgrade()).frees(crate.name)
        ]
        if old and not problem and not freed:
            return old
        if upgrade is None and requirements.locks and requirements.locks.toolchain:
            requirements.report_stale(problem)
        elif requirements.locks is None and requirements.project:
            events.warn(
                f"{requirements.project.name} has no Cargo.lock, so no lock pins its crates"
            )

        def resolve() -> str:
            text = cargo_update.update(
                self.rust, requirements, self._snapshot, workspace, old, freed
            )
            return _WITHOUT_COMMENTS.sub("", text)

        key = self._key(workspace, old)
        if upgrade is not None:
            return self._machine.once(("cargo update", key), resolve)
        folder = self._machine.cache.get(
            "resolutions", key, lambda to: (to / LOCK).write_text(resolve(), "utf-8")
        )
        return read_text(folder / LOCK)

    def _key(self, workspace: CargoWorkspace, old: str) -> str:
        project = self._requirements.project
        assert project is not None
        settings = cargo.read_settings(project.folder)
        return digest(workspace, old, self.rust.version, settings.sources, settings.indexes)


def _header(workspace: CargoWorkspace) -> str:
    return f"{_HEADER}{workspace.dependencies_digest}."


def stored_files(locks: LockFolder) -> dict[Path, str]:
    """The Cargo locks that tfbuild wrote in the lock folder."""
    texts = {path: read_text(path) for path in locks.path.glob("Cargo*.lock")}
    return {path: text for path, text in texts.items() if text.startswith(_HEADER)}
