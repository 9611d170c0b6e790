"""`tfbuild lock`. If resolving fails for one Python, no lock file is changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild import events
from tfbuild.backend.building import build_space
from tfbuild.backend.diagnosis import StepFailed, explained
from tfbuild.backend.run import Run
from tfbuild.cache import Cache
from tfbuild.errors import Error, UsageError
from tfbuild.files import read_start, write_together
from tfbuild.locks import inputs, lockfile
from tfbuild.locks.folder import KINDS, LockFolder
from tfbuild.locks.inputs import Declared, Inputs, Kind
from tfbuild.locks.lockfile import Lock
from tfbuild.locks.moves import Move, requirement_moves, toolchain_moves
from tfbuild.locks.pin import Pin
from tfbuild.locks.requirements import Requirements
from tfbuild.locks.resolvers import resolve
from tfbuild.machine import Machine, network_of
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.process import map_in_threads
from tfbuild.settings.model import Settings
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.pin_file import PinTable, render_pins, shipped_pins
from tfbuild.toolchain.sets import CHOSEN_ROLES, PackageSet, SetLabel
from tfbuild.toolchain.solve import solve
from tfbuild.toolchain.toolchain import package_sets
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, headers, read_metadata


@dataclass(frozen=True)
class Upgrade:
    """Which existing pins may move."""

    everything: bool = False
    packages: tuple[str, ...] = ()  # each a name, perhaps with a specifier

    def frees(self, name: str) -> bool:
        """Whether this package's pin may move."""
        named = (canonicalize_name(Requirement(each).name) for each in self.packages)
        return self.everything or canonicalize_name(name) in named


@dataclass(frozen=True)
class _Resolving(Requirements):
    """Resolves anew, where `Requirements` would trust the lock."""

    upgrade: Upgrade

    def pins(self, kind: Kind, inputs: Inputs) -> tuple[Pin, ...]:
        target, keep = self.target, self._kept(kind)
        bounded = replace(inputs, constraints=inputs.constraints + self.upgrade.packages)
        key = (target.python, target.platform, repr(bounded), keep, target.settings.index)
        return self.machine.once(key, lambda: resolve(self.machine, target, bounded, keep))

    def _kept(self, kind: Kind) -> tuple[Pin, ...]:
        assert self.locks is not None
        lock = self.locks.read(self.locks.path_of(kind, self.target))
        if lock is None:
            return ()
        if self.target.platform.arch in lock.inputs:
            pins = lock.pins_for(self.target.platform.arch)
        else:
            # A new architecture starts from the others' versions, and gets its own files' hashes.
            pins = tuple(replace(pin, marker="", hashes=()) for pin in lock.pins)
        return tuple(pin for pin in pins if not self.upgrade.frees(pin.name))


class Updater:
    """Brings a project's lock folder up to date."""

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
        home = self._project.source.home
        machine = Machine(self._settings, self._cache, toolchain, targets, home)
        with Run(machine, self._project, self._settings) as run:
            results = map_in_threads(partial(self._resolve, run), targets, machine.jobs + 1)
        new = self._merged(targets, results)
        moves = [*self._moves(targets, new), *toolchain_moves(locks.toolchain, toolchain)]
        contents = {path: lockfile.render(lock) for path, lock in new.items()}
        contents[locks.toolchain_path] = render_pins(toolchain, "tfbuild lock", self._project.name)
        write_together({path: text for path, text in contents.items() if _differs(path, text)})
        self._warn_unknown_packages(toolchain, list(new.values()))
        return sorted(set(moves))

    def _toolchain(self, targets: Sequence[Target], whole: bool) -> PinTable:
        wanted = {
            each.name: each for target in targets for each in package_sets(target, host_arch())
        }
        # Sets for other machines and targets stay; a `library` that was dropped does not.
        kept = {
            name: pins
            for name, pins in self._locks.toolchain.items()
            if not whole or SetLabel.parse(name).role not in CHOSEN_ROLES
        }
        return kept | {name: self._pins_of(each) for name, each in wanted.items()}

    def _pins_of(self, wanted: PackageSet) -> tuple[Package, ...]:
        old = self._locks.toolchain.get(wanted.name)
        if old is not None and not any(self._upgrade.frees(package.name) for package in old):
            return old
        if wanted.name in shipped_pins() and (old is None or self._upgrade.everything):
            return shipped_pins()[wanted.name]
        locked = self._locks.toolchain.items()
        related = (pins for name, pins in locked if SetLabel.parse(name) == wanted.label)
        keep = tuple(
            each for pins in related for each in pins if not self._upgrade.frees(each.name)
        )
        return solve(
            wanted, self._cache, network_of(self._settings), keep, self._settings.exclude_newer
        )

    def _resolve(self, run: Run, target: Target) -> dict[Kind, tuple[Pin, ...]]:
        requirements = _Resolving(run.machine, self._project, target, self._locks, self._upgrade)
        declared = inputs.declared_statically(self._project)
        log = self._cache.folder() / "log"
        try:
            with (
                build_space(run, requirements, log) as space,
                events.activity(target.id, "ask the backend"),
            ):
                made = space.call("" if declared else "prepare_metadata_for_build_wheel")
                declared = declared or _declared_by_backend(made, target)
        except StepFailed as failure:
            raise explained(failure, target) from None
        return {"build": space.pins, "requirements": requirements.for_tests(declared)}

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

    def _moves(self, targets: Sequence[Target], new: dict[Path, Lock]) -> Iterator[Move]:
        for target in targets:
            for kind in KINDS:
                path, label = self._locks.path_of(kind, target), target.python.name
                if path != self._locks.path_of(kind, target.without_variant()):
                    label += f"_{target.variant}"
                old = self._locks.read(path)
                yield from requirement_moves(old.pins if old else (), new[path].pins, kind, label)

    def _warn_unknown_packages(self, toolchain: PinTable, locks: list[Lock]) -> None:
        names = {canonicalize_name(each.name) for pins in toolchain.values() for each in pins}
        names |= {canonicalize_name(pin.name) for lock in locks for pin in lock.pins}
        for package in self._upgrade.packages:
            if canonicalize_name(Requirement(package).name) not in names:
                events.warn(f"--upgrade-package {package} names nothing in the locks")


def _differs(path: Path, text: str) -> bool:
    return not path.is_file() or path.read_bytes() != text.encode()


def _declared_by_backend(folder: Path, target: Target) -> Declared:
    for wheel in folder.glob("*.whl"):
        return inputs.declared_in(read_metadata(wheel), target)
    for path in folder.glob("*.dist-info/METADATA"):
        return inputs.declared_in(headers(read_start(path, MAX_METADATA_BYTES)), target)
    raise Error(
        f"{target.id}: the backend wrote no METADATA", "declare the dependencies in [project]"
    )
