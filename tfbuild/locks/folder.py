"""A project's folder of locks: which file serves a target, and whether it is up to date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tfbuild.locks.fingerprint import BOUNDS, SOURCE_INPUTS, fingerprint
from tfbuild.locks.inputs import Kind
from tfbuild.locks.lockfile import Lock, read_lock
from tfbuild.locks.pin import Pin
from tfbuild.locks.project_sources import sources_of
from tfbuild.plan import Target
from tfbuild.platforms import PYTHONS
from tfbuild.project.metadata import Project
from tfbuild.toolchain.pin_file import PinTable, read_pins
from tfbuild.toolchain.toolchain import package_sets

KINDS: tuple[Kind, ...] = ("build", "requirements")


class LockFolder:
    """The requirement locks and the toolchain lock of one project."""

    def __init__(self, project: Project, lock_dir: str) -> None:
        self.project = project
        self.path = project.source.home / lock_dir
        self.toolchain_path = self.path / "toolchain.lock"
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

    def path_of(self, kind: Kind, target: Target) -> Path:
        """A variant has a lock of its own only if its inputs differ from the plain target's."""
        name = _stem(kind, target.python.name)
        if target.variant:
            plain = fingerprint(kind, self.project, target.without_variant())
            if fingerprint(kind, self.project, target) != plain:
                return self.path / f"{name}_{target.variant}.txt"
        return self.path / f"{name}.txt"

    def read(self, path: Path) -> Lock | None:
        if path not in self._read:
            ours = path.is_file() and self.owner == self.project.name
            self._read[path] = read_lock(path) if ours else None
        return self._read[path]

    def architectures(self) -> tuple[str, ...]:
        """Those that any build lock was made for."""
        locks = filter(None, map(self.read, sorted(self.path.glob("build_lock_*.txt"))))
        return tuple(dict.fromkeys(arch for lock in locks for arch in lock.inputs))

    def problem(self, kind: Kind, target: Target) -> str | None:
        """Why the target cannot use its lock of this kind; None if it can."""
        path, arch = self.path_of(kind, target), target.platform.arch
        lock = self.read(path)
        if lock is None:
            return f"{path.name} is missing"
        if arch not in lock.inputs:
            return f"{path.name} was not made for {arch}"
        now = fingerprint(kind, self.project, target, by_scripts=arch not in lock.asked)
        if BOUNDS in now and self._keeps_bounds_unrecorded(kind, target, lock):
            del now[BOUNDS]
        if changed := sorted({name for name, _ in now.items() ^ lock.inputs[arch].items()}):
            return f"{path.name} is stale: {', '.join(changed)} changed"
        if unhashed := [pin.name for pin in lock.pins if pin.needs_hash and not pin.hashes]:
            return f"{path.name} has no hash for {', '.join(unhashed)}"
        return None

    def _keeps_bounds_unrecorded(self, kind: Kind, target: Target, lock: Lock) -> bool:
        """tfbuild 0.1 followed none of them. A lock that meets them anyway stays valid."""
        arch, build = target.platform.arch, self.read(self.path_of("build", target))
        if BOUNDS in lock.inputs[arch] or build is None or arch in build.asked:
            return False
        sources = sources_of(self.project, target, for_tests=kind != "build")
        return all(sources.allows(pin, target) for pin in lock.pins_for(arch))

    def starting_pins(self, kind: Kind, target: Target) -> tuple[Pin, ...]:
        """What a resolution should keep: the target's own pins, or else the nearest lock's.

        Hashes are kept only where they are of this target's files, from today's sources.
        """
        arch, lock = target.platform.arch, self.read(self.path_of(kind, target))
        if lock and arch in lock.inputs:
            now, then = fingerprint(kind, self.project, target), lock.inputs[arch]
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
        for ending in (f"_{target.variant}.txt", ".txt", "_*.txt"):
            for python in pythons:
                yield from sorted(self.path.glob(_stem(kind, python) + ending))

    def is_lock(self, path: Path) -> bool:
        """Whether `tfbuild lock` writes this file."""
        is_named_so = path == self.toolchain_path or path.match("*_lock_3_*.txt")
        return is_named_so and path.parent == self.path

    def problems(self, targets: Sequence[Target], host: str) -> list[str]:
        """All that is missing or stale for these targets."""
        return list(dict.fromkeys(self._problems(targets, host)))

    def _problems(self, targets: Sequence[Target], host: str) -> Iterator[str]:
        for target in targets:
            yield from filter(None, (self.problem(kind, target) for kind in KINDS))
            for wanted in package_sets(target, host):
                if not self.toolchain:
                    yield "toolchain.lock is missing"
                elif wanted.name not in self.toolchain:
                    yield f"toolchain.lock is stale: it lacks {wanted.name}"


def _stem(kind: Kind, python: str) -> str:
    return f"{kind}_lock_{python.replace('.', '_')}"
