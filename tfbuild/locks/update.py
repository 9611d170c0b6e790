"""The lock updater. It works everything out first, so that all files change or none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild import events
from tfbuild.backend.building import build_space
from tfbuild.backend.diagnosis import StepFailed, explained
from tfbuild.backend.environments import Pin
from tfbuild.backend.session import Session, network_of
from tfbuild.cache import Cache
from tfbuild.errors import Error, UsageError
from tfbuild.files import read_start, write_together
from tfbuild.locks import inputs, lockfile
from tfbuild.locks.folder import KINDS, LockFolder
from tfbuild.locks.inputs import Declared, Inputs, Kind
from tfbuild.locks.lockfile import Lock
from tfbuild.locks.resolvers import resolve
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.process import map_in_threads
from tfbuild.settings.model import Settings
from tfbuild.toolchain.packages import Package, PackageSet, PinTable, render_pins, shipped_pins
from tfbuild.toolchain.solve import solve
from tfbuild.toolchain.toolchain import package_sets
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, headers, read_metadata


@dataclass(frozen=True)
class Upgrade:
    everything: bool = False
    packages: tuple[str, ...] = ()  # each a name, perhaps with a specifier

    def frees(self, name: str) -> bool:
        named = (canonicalize_name(Requirement(each).name) for each in self.packages)
        return self.everything or canonicalize_name(name) in named


@dataclass(frozen=True, order=True)
class Move:
    package: str
    before: str
    after: str
    lock: str


class Updater:
    def __init__(
        self, locks: LockFolder, settings: Settings, cache: Cache, upgrade: Upgrade
    ) -> None:
        self._locks, self._project, self._settings = locks, locks.project, settings
        self._cache, self._upgrade = cache, upgrade

    def update(self, targets: Sequence[Target], *, whole: bool) -> list[Move]:
        """With `whole`, toolchain sets that no target needs are dropped."""
        locks = self._locks
        if locks.owner != self._project.name:
            raise UsageError(
                f"{locks.path} holds the locks of {locks.owner}", "pass another --lock-dir"
            )
        toolchain = self._toolchain(targets, whole)
        with Session(self._project, self._settings, self._cache, toolchain) as session:
            results = map_in_threads(partial(self._resolve, session), targets, session.jobs + 1)
        new = self._merged(targets, results)
        moves = [move for path, lock in new.items() for move in self._moves(path, lock)]
        moves += _toolchain_moves(locks.toolchain, toolchain)
        contents = {path: lockfile.render(lock) for path, lock in new.items()}
        contents[locks.toolchain_path] = render_pins(toolchain, "tfbuild lock", self._project.name)
        write_together(
            {
                p: text
                for p, text in contents.items()
                if not p.is_file() or p.read_bytes() != text.encode()
            }
        )
        self._warn_of_strangers(toolchain, list(new.values()))
        return sorted(set(moves))

    def _toolchain(self, targets: Sequence[Target], whole: bool) -> PinTable:
        wanted = {
            each.name: each for target in targets for each in package_sets(target, host_arch())
        }
        # Sets for other machines and targets stay; a `library` that was dropped does not.
        kept = {
            name: pins
            for name, pins in self._locks.toolchain.items()
            if not whole or not name.startswith(("library ", "tool ", "test-"))
        }
        return kept | {name: self._pins_of(each) for name, each in wanted.items()}

    def _pins_of(self, wanted: PackageSet) -> tuple[Package, ...]:
        old = self._locks.toolchain.get(wanted.name)
        if old is not None and not any(self._upgrade.frees(package.name) for package in old):
            return old
        if wanted.name in shipped_pins() and (old is None or self._upgrade.everything):
            return shipped_pins()[wanted.name]
        role = wanted.name.partition(":")[0]
        related = (
            pins for name, pins in self._locks.toolchain.items() if name.partition(":")[0] == role
        )
        keep = tuple(
            each for pins in related for each in pins if not self._upgrade.frees(each.name)
        )
        return solve(
            wanted, self._cache, network_of(self._settings), keep, self._settings.exclude_newer
        )

    def _resolve(self, session: Session, target: Target) -> dict[Kind, tuple[Pin, ...]]:
        def pins(kind: Kind, wanted: Inputs) -> tuple[Pin, ...]:
            bounded = replace(wanted, constraints=wanted.constraints + self._upgrade.packages)
            keep = self._kept(kind, target)
            key = (target.python, target.platform, repr(bounded), keep, target.settings.index)
            return session.once(key, lambda: resolve(session, target, bounded, keep))

        def for_build(dynamic: Sequence[str] = ()) -> tuple[Pin, ...]:
            return pins("build", inputs.build_inputs(self._project, target, dynamic))

        declared = inputs.declared_statically(self._project)
        log = self._cache.folder() / "log"
        try:
            with (
                build_space(session, target, for_build(), log) as space,
                events.activity(target.id, "ask the backend"),
            ):
                made = space.call("" if declared else "prepare_metadata_for_build_wheel", for_build)
                declared = declared or _declared_by_backend(made, target)
        except StepFailed as failure:
            raise explained(failure, target) from None
        return {
            "build": space.pins,
            "requirements": pins(
                "requirements", inputs.test_inputs(self._project, target, declared)
            ),
        }

    def _kept(self, kind: Kind, target: Target) -> tuple[Pin, ...]:
        lock = self._locks.read(self._locks.path_of(kind, target))
        if lock is None:
            return ()
        arch = target.platform.arch
        # A new architecture starts from the others' versions, and gets its own files' hashes.
        pins = (
            lock.pins_for(arch)
            if arch in lock.inputs
            else (replace(pin, marker="", hashes=()) for pin in lock.pins)
        )
        return tuple(pin for pin in pins if not self._upgrade.frees(pin.name))

    def _merged(
        self, targets: Sequence[Target], results: list[dict[Kind, tuple[Pin, ...]]]
    ) -> dict[Path, Lock]:
        pins: dict[Path, dict[str, tuple[Pin, ...]]] = {}
        digests: dict[Path, dict[str, dict[str, str]]] = {}
        for target, result in zip(targets, results, strict=True):
            for kind in KINDS:
                path, arch = self._locks.path_of(kind, target), target.platform.arch
                if path not in pins:
                    # Architectures that this run leaves out stay as they are.
                    old = self._locks.read(path) or Lock("", {})
                    pins[path] = {each: old.pins_for(each) for each in old.inputs}
                    digests[path] = {each: dict(value) for each, value in old.inputs.items()}
                pins[path][arch] = result[kind]
                digests[path][arch] = inputs.fingerprint(kind, self._project, target)
        return {
            path: Lock(self._project.name, digests[path], lockfile.merge(pins[path]))
            for path in pins
        }

    def _moves(self, path: Path, new: Lock) -> Iterator[Move]:
        old = self._locks.read(path) or Lock("", {})
        before, after = ([(pin.name, pin.version) for pin in lock.pins] for lock in (old, new))
        return _moves(before, after, path.stem.replace("_lock_", " ").replace("3_", "3.", 1))

    def _warn_of_strangers(self, toolchain: PinTable, locks: list[Lock]) -> None:
        names = {canonicalize_name(each.name) for pins in toolchain.values() for each in pins}
        names |= {canonicalize_name(pin.name) for lock in locks for pin in lock.pins}
        for package in self._upgrade.packages:
            if canonicalize_name(Requirement(package).name) not in names:
                events.warn(f"--upgrade-package {package} names nothing in the locks")


def _declared_by_backend(folder: Path, target: Target) -> Declared:
    for wheel in folder.glob("*.whl"):
        return inputs.declared_in(read_metadata(wheel), target)
    for path in folder.glob("*.dist-info/METADATA"):
        return inputs.declared_in(headers(read_start(path, MAX_METADATA_BYTES)), target)
    raise Error(
        f"{target.id}: the backend wrote no METADATA", "declare the dependencies in [project]"
    )


def _toolchain_moves(old: PinTable, new: PinTable) -> Iterator[Move]:
    for name, pins in new.items():
        # A first lock would bury the news under every package of the default toolchain.
        if name in old or name not in shipped_pins():
            before, after = (
                [(each.name, "-".join(each.parts[1:])) for each in p]
                for p in (old.get(name, ()), pins)
            )
            yield from _moves(before, after, "toolchain")


def _moves(
    before: list[tuple[str, str]], after: list[tuple[str, str]], lock: str
) -> Iterator[Move]:
    for package in {name for name, _ in set(before) ^ set(after)}:
        old, new = (
            ", ".join(sorted({v for name, v in pins if name == package}))
            for pins in (before, after)
        )
        yield Move(package, old, new, lock)
