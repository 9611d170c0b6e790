"""A project's folder of locks: which file serves a target, and whether it is up to date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tfbuild.locks import downloads_lock, hooks_lock, migration
from tfbuild.locks.fingerprint import SOURCE_INPUTS, fingerprint
from tfbuild.locks.inputs import Kind
from tfbuild.locks.lockfile import Lock, read_lock
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.platforms import PYTHONS
from tfbuild.project.metadata import Project
from tfbuild.toolchain.pin_file import PinTable, read_pins
from tfbuild.toolchain.sets import EXTRAS_ROLE
from tfbuild.toolchain.toolchain import package_sets

KINDS: tuple[Kind, ...] = ("build", "requirements")


class LockFolder:
    """The requirement locks and the toolchain lock of one project."""

    def __init__(self, project: Project, lock_dir: str) -> None:
        self.project = project
        self.path = project.source.home / lock_dir
        self.toolchain_path = self.path / "toolchain.lock"
        self.hooks_path = self.path / hooks_lock.NAME
        self.downloads_path = self.path / downloads_lock.NAME
        self._read: dict[Path, Lock | None] = {}

    @cached_property
    def _toolchain(self) -> tuple[PinTable, str]:
        if self.toolchain_path.is_file():
            return read_pins(self.toolchain_path)
        return {}, self.project.name

    @property
    def owner(self) -> str:
        """An sdist is locked in the current folder, whose locks may be another project's."""
        return self._toolchain[1] if self.project.source.is_sdist else self.project.name

    @property
    def toolchain(self) -> PinTable:
        return self._toolchain[0] if self.owner == self.project.name else {}

    @cached_property
    def hooks(self) -> dict[str, hooks_lock.Entry]:
        """By target id. A target whose hooks ask for nothing has no entry."""
        ours = self.hooks_path.is_file() and self.owner == self.project.name
        return hooks_lock.read(self.hooks_path) if ours else {}

    @cached_property
    def downloads(self) -> downloads_lock.DownloadsLock:
        """Empty if nothing has been recorded."""
        if self.downloads_path.is_file() and self.owner == self.project.name:
            return downloads_lock.read(self.downloads_path)
        return downloads_lock.DownloadsLock()

    def _is_of_0_1(self, target: Target) -> bool:
        lock = self.read(self.path_of("build", target))
        return lock is not None and migration.is_of_0_1(lock, target.platform.arch)

    def are_all_of_0_1(self) -> bool:
        """Whether there are locks, and tfbuild 0.1 wrote each."""
        locks = list(self._build_locks())
        return bool(locks) and not any(lock.asked for lock in locks)

    def _build_locks(self) -> Iterator[Lock]:
        return filter(None, map(self.read, sorted(self.path.glob("build_lock_*.txt"))))

    def with_needs(self, target: Target) -> Target:
        """The target as it was locked."""
        if self._is_of_0_1(target):
            build, tests = (self.pins_of(kind, target) or () for kind in KINDS)
            return migration.migrated_target(target, build, tests)
        entry = None if self._has_stale_hooks(target) else self.hooks.get(target.id)
        return replace(target, needs=entry.needs) if entry else target

    def pins_of(self, kind: Kind, target: Target) -> tuple[Pin, ...] | None:
        """What the target's lock holds, stale or not; None if there is no lock."""
        lock = self.read(self.path_of(kind, target))
        return lock.pins_for(target.platform.arch) if lock else None

    def _has_stale_hooks(self, target: Target) -> bool:
        entry = self.hooks.get(target.id)
        root = self.project.source.root
        return entry is not None and entry.inputs != hooks_lock.inputs_of(target, entry.needs, root)

    def path_of(self, kind: Kind, target: Target) -> Path:
        """A variant shares the plain target's lock, unless it needs one of its own or has one."""
        own = self.own_path(kind, target)
        if not target.variant:
            return own
        now = fingerprint(kind, self.project, target)
        plain = target.without_variant()
        if now != fingerprint(kind, self.project, plain):
            return own
        lock = self.read(own)
        is_current = lock is not None and lock.inputs.get(target.platform.arch) == now
        return own if is_current else self.own_path(kind, plain)

    def own_path(self, kind: Kind, target: Target) -> Path:
        variant = f"_{target.variant}" if target.variant else ""
        return self.path / (_stem(kind, target.python.name) + variant + _suffix(target))

    def read(self, path: Path) -> Lock | None:
        if path not in self._read:
            ours = path.is_file() and self.owner == self.project.name
            self._read[path] = read_lock(path) if ours else None
        return self._read[path]

    def architectures(self) -> tuple[str, ...]:
        """Those that any build lock was made for."""
        return tuple(dict.fromkeys(arch for lock in self._build_locks() for arch in lock.inputs))

    def problem(self, kind: Kind, target: Target) -> str | None:
        """Why the target cannot use its lock of this kind; None if it can."""
        path = self.path_of(kind, target)
        arch = target.platform.arch
        lock = self.read(path)
        if lock is None:
            return f"{path.name} is missing"
        if arch not in lock.inputs:
            return f"{path.name} was not made for {arch}"
        recorded = lock.inputs[arch]
        if arch not in lock.asked and self._is_of_0_1(target):
            recorded = migration.migrated_inputs(lock, kind, self.project, target)
        current = fingerprint(kind, self.project, target)
        changed = {name for name, _ in current.items() ^ recorded.items()}
        if changed:
            return f"{path.name} is stale: {', '.join(sorted(changed))} changed"
        if unhashed := [pin.name for pin in lock.pins if pin.needs_hash and not pin.hashes]:
            return f"{path.name} has no hash for {', '.join(unhashed)}"
        return None

    def starting_pins(self, kind: Kind, target: Target) -> tuple[Pin, ...]:
        """What a resolution should keep: the target's own pins, or else the nearest lock's.

        Hashes are kept only where they are of this target's files, from today's sources.
        """
        arch = target.platform.arch
        lock = self.read(self.own_path(kind, target))
        if lock is None or arch not in lock.inputs:
            lock = self.read(self.path_of(kind, target))
        if lock and arch in lock.inputs:
            now = fingerprint(kind, self.project, target)
            then = lock.inputs[arch]
            if all(now.get(name) == then.get(name) for name in SOURCE_INPUTS):
                return lock.pins_for(arch)
        versions: dict[str, Pin] = {}
        for other in filter(None, (lock, *map(self.read, self._nearest(kind, target)))):
            for pin in other.pins_for(arch) if arch in other.inputs else other.pins:
                versions.setdefault(pin.name, replace(pin, marker="", hashes=()))
        return tuple(versions.values())

    def _nearest(self, kind: Kind, target: Target) -> Iterator[Path]:
        """Those of the same variant first, then the plain ones, each from the nearest Python."""
        place = PYTHONS.index(target.python.name)
        pythons = sorted(PYTHONS, key=lambda name: abs(PYTHONS.index(name) - place))
        endings = [f"_{target.variant}{_suffix(target)}", _suffix(target)]
        for ending in dict.fromkeys([*endings, f"_{target.variant}.txt", ".txt", "_*.txt"]):
            for python in pythons:
                yield from sorted(self.path.glob(_stem(kind, python) + ending))

    def is_lock(self, path: Path) -> bool:
        """Whether `tfbuild lock` writes this file."""
        names = (self.toolchain_path.name, hooks_lock.NAME, downloads_lock.NAME)
        patterns = (*names, "*_lock_3_*.txt", "Cargo*.lock")
        is_named_so = any(map(path.match, patterns))
        return is_named_so and path.parent == self.path

    def problems(self, targets: Sequence[Target], host: str) -> list[str]:
        """All that is missing or stale for these targets."""
        return list(dict.fromkeys(self._problems(targets, host)))

    def _problems(self, targets: Sequence[Target], host: str) -> Iterator[str]:
        for target in targets:
            yield from filter(None, (self.problem(kind, target) for kind in KINDS))
            if self._has_stale_hooks(target):
                yield f"{hooks_lock.NAME} is stale: a hook, or a requirements file of one, changed"
                continue
            for wanted in package_sets(self.with_needs(target), host):
                if not self.toolchain:
                    yield "toolchain.lock is missing"
                elif wanted.name not in self.toolchain and wanted.label.role != EXTRAS_ROLE:
                    yield f"toolchain.lock is stale: it lacks {wanted.name}"


def _stem(kind: Kind, python: str) -> str:
    return f"{kind}_lock_{python.replace('.', '_')}"


def libc_mark(target: Target) -> str:
    """No marker tells the libc, so musl has files of its own."""
    return ".musl" if target.platform.is_musl else ""


def _suffix(target: Target) -> str:
    return f"{libc_mark(target)}.txt"
