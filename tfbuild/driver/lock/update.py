"""`tfbuild lock`. If resolving fails for one Python, no lock file is changed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.cache import Cache
from tfbuild.driver.handover import has_other_builder
from tfbuild.driver.lock import backend_answers
from tfbuild.driver.lock.query import query
from tfbuild.driver.run import Run
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.files import write_together
from tfbuild.locks import hooks_lock, lockfile
from tfbuild.locks.fingerprint import fingerprint
from tfbuild.locks.folder import KINDS, LockFolder, libc_mark
from tfbuild.locks.inputs import Kind
from tfbuild.locks.lock_diff import Move, rehashed, requirement_moves, toolchain_moves
from tfbuild.locks.lockfile import Asked, Lock
from tfbuild.locks.pin import Pin, with_build_requirements
from tfbuild.locks.project_sources import sources_of
from tfbuild.locks.upgrade import Upgrade
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.project.needs import Needs
from tfbuild.project.replaced import keep_copies
from tfbuild.proxy.files import name_of
from tfbuild.proxy.replay import Replay
from tfbuild.resolve.extension import PartLocks, resolve_extensions
from tfbuild.resolve.missing import HooksNotBuildable
from tfbuild.resolve.python.audit import audit
from tfbuild.resolve.python.listings import Listings
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.load import network_of
from tfbuild.settings.model import Settings
from tfbuild.settings.requirements_in import read_requirements_text
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.pin_file import PinTable, render_pins, shipped_pins
from tfbuild.toolchain.sets import CHOSEN_ROLES, PackageSet, SetLabel
from tfbuild.toolchain.solve import solve
from tfbuild.toolchain.toolchain import package_sets
from tfbuild.util import events
from tfbuild.util.once import Once
from tfbuild.util.process import map_in_threads

_AUDIT_THREADS = 8
_Paths = dict[tuple[Target, Kind], Path]


@dataclass(frozen=True)
class _Resolved:
    """What goes into one lock for one target."""

    pins: tuple[Pin, ...]
    asked: Asked | None
    preferred: tuple[tuple[str, str], ...] = ()  # the versions that it took from the build lock

    @property
    def answer(self) -> str:
        return self.asked.answer if self.asked else ""


class Updater:
    """Brings a project's lock folder up to date."""

    def __init__(
        self, locks: LockFolder, settings: Settings, cache: Cache, upgrade: Upgrade
    ) -> None:
        self._locks = locks
        self._project = locks.project
        self._settings = settings
        self._cache = cache
        self._upgrade = upgrade
        self._once = Once()

    def update(
        self, targets: Sequence[Target], *, whole: bool, downloads: Replay | None = None
    ) -> list[Move]:
        """With `whole`, toolchain sets that no target needs are dropped."""
        locks = self._locks
        if locks.owner != self._project.name:
            raise UsageError(
                f"{locks.path} holds the locks of {locks.owner}", "pass another --lock-dir"
            )
        # Until the hooks have run, it is not known which sets are still needed.
        home = self._project.source.home
        known = self._toolchain(targets, whole=False)
        machine = Machine(self._settings, self._cache, known, targets, home)
        with Run(
            machine, self._project, self._settings, downloads=downloads, upgrade=self._upgrade
        ) as run:
            resolved = map_in_threads(partial(self._resolve, run), targets, machine.jobs + 1)
            targets = [target for target, result in resolved if result]
            results = [result for _, result in resolved if result]
            of_parts = self._of_parts(run, targets, whole)
            if not machine.network.offline:
                self._audit(machine, targets, results)
        toolchain = self._toolchain(targets, whole) | self._for_arm_runners(targets)
        paths = self._paths(targets, results, whole)
        new = self._merged(targets, results, paths)
        moves = [*self._moves(paths, new), *toolchain_moves(locks.toolchain, toolchain)]
        moves += [move for part in of_parts for move in part.moves]
        contents = {path: lockfile.render(lock) for path, lock in new.items()}
        contents |= {path: text for part in of_parts for path, text in part.files.items()}
        contents[locks.toolchain_path] = render_pins(toolchain, "tfbuild lock", self._project.name)
        if hooks := self._hooks([target for target, _ in resolved]):
            contents[locks.hooks_path] = hooks_lock.render(hooks)
        keep_copies([path for path in contents if _is_another_tools(path)], home)
        write_together({path: text for path, text in contents.items() if _differs(path, text)})
        if not hooks:
            locks.hooks_path.unlink(missing_ok=True)
        for path in (path for part in of_parts for path in part.obsolete):
            path.unlink()
        self._warn_unknown_packages(toolchain, list(new.values()), of_parts)
        return sorted(set(moves))

    def _of_parts(self, run: Run, targets: Sequence[Target], whole: bool) -> list[PartLocks]:
        project = self._project
        pairs = [
            (
                Requirements(run.python, project, target, self._locks),
                run.snapshots.of(project, target),
            )
            for target in targets
        ]
        return [part.lock(pairs, self._locks, whole=whole) for part in resolve_extensions()]

    def _hooks(self, targets: Sequence[Target]) -> dict[str, hooks_lock.Entry]:
        """The entries of targets that this run leaves out stay, as their locks do."""
        ids = {target.id for target in targets}
        root = self._project.source.root
        entries = {name: entry for name, entry in self._locks.hooks.items() if name not in ids}
        for target in targets:
            if target.needs != Needs():
                inputs = hooks_lock.inputs_of(target, target.needs, root)
                entries[target.id] = hooks_lock.Entry(inputs, target.needs)
        return entries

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
        return kept | {
            name: self._once(name, partial(self._pins_of, each)) for name, each in wanted.items()
        }

    def _for_arm_runners(self, targets: Sequence[Target]) -> PinTable:
        """What `build-on-arm` needs there. The channel may lack it, which harms no other job."""
        native = [target for target in targets if target.platform.arch == "aarch64"]
        if not self._settings.build_on_arm:
            return {}
        try:
            wanted = {
                each.name: each for target in native for each in package_sets(target, "aarch64")
            }
            return {name: self._once(name, partial(self._pins_of, wanted[name])) for name in wanted}
        except Error as error:
            events.warn(f"cannot lock the toolchain of build-on-arm's runners: {error.message}")
            return {}

    def _pins_of(self, wanted: PackageSet) -> tuple[Package, ...]:
        old = self._locks.toolchain.get(wanted.name)
        if old is not None and not any(self._upgrade.frees(package.name) for package in old):
            return old
        if wanted.name in shipped_pins() and (old is None or self._upgrade.everything):
            return shipped_pins()[wanted.name]
        locked = self._locks.toolchain.items()
        related = (pins for name, pins in locked if SetLabel.parse(name) == wanted.label)
        keep = tuple(pin for pins in related for pin in pins if not self._upgrade.frees(pin.name))
        return solve(
            wanted, self._cache, network_of(self._settings), keep, self._settings.exclude_newer
        )

    def _resolve(self, run: Run, target: Target) -> tuple[Target, dict[Kind, _Resolved]]:
        """The target with its hooks' needs, and what goes into its locks.

        That is nothing if its hooks turn out to make it cibuildwheel's.
        """
        try:
            queried = query(run, Requirements(run.python, self._project, target, self._locks))
        except HooksNotBuildable as refusal:
            if not has_other_builder(target):
                raise
            return refusal.target, {}
        requirements = queried.requirements
        answers = queried.answers
        snapshot = run.snapshots.of(self._project, target)
        pins: dict[Kind, tuple[Pin, ...]] = {
            "build": requirements.for_build(answers.dynamic),
            "requirements": requirements.for_tests(answers.declared),
        }
        resolved = {
            kind: _Resolved(
                each,
                backend_answers.record(
                    snapshot, requirements, kind, answers, queried.files_read, each
                ),
            )
            for kind, each in pins.items()
        }
        tested = {pin.name for pin in pins["requirements"]}
        linked = tuple(
            sorted(each for each in answers.declared.built_against.items() if each[0] in tested)
        )
        resolved["requirements"] = replace(resolved["requirements"], preferred=linked)
        return requirements.target, resolved

    def _audit(
        self, machine: Machine, targets: Sequence[Target], results: list[dict[Kind, _Resolved]]
    ) -> None:
        """A resolver does not look again at the files of a pin that it keeps."""
        kept = []
        for target, result in zip(targets, results, strict=True):
            for kind in KINDS:
                sources = sources_of(self._project, target, for_tests=kind != "build")
                listings = Listings(machine, target, sources)
                before = with_build_requirements(self._locks.starting_pins(kind, target))
                old = {pin.requirement for pin in before if not self._upgrade.frees(pin.name)}
                pins = with_build_requirements(result[kind].pins)
                kept += [(pin, listings) for pin in pins if pin.requirement in old]
        for warnings in map_in_threads(lambda pair: list(audit(*pair)), kept, _AUDIT_THREADS):
            for warning in warnings:
                events.warn(warning)

    def _paths(
        self, targets: Sequence[Target], results: list[dict[Kind, _Resolved]], whole: bool
    ) -> _Paths:
        """A variant also gets a lock of its own for a difference that only resolving shows."""
        locks = self._locks
        paths: _Paths = {}
        answers_of: dict[tuple[Path, str], str] = {}  # each lock's, for each architecture
        plain_first = sorted(
            zip(targets, results, strict=True), key=lambda each: bool(each[0].variant)
        )
        for (target, result), kind in product(plain_first, KINDS):
            path = locks.path_of(kind, target)
            arch = target.platform.arch
            resolved = result[kind]
            old = locks.read(path)
            if target.variant and not whole and old and arch in old.asked:
                answers_of.setdefault((path, arch), old.asked[arch].answer)
            follows_own_build = resolved.preferred and paths[target, "build"] == locks.own_path(
                "build", target
            )
            if (
                follows_own_build
                or answers_of.setdefault((path, arch), resolved.answer) != resolved.answer
            ):
                path = locks.own_path(kind, target)
            paths[target, kind] = path
        return paths

    def _merged(
        self, targets: Sequence[Target], results: list[dict[Kind, _Resolved]], paths: _Paths
    ) -> dict[Path, Lock]:
        by_path: dict[Path, dict[str, tuple[dict[str, str], _Resolved]]] = {}
        for target, result in zip(targets, results, strict=True):
            for kind in KINDS:
                by_arch = by_path.setdefault(paths[target, kind], {})
                arch = target.platform.arch
                if not target.variant or arch not in by_arch:  # a shared lock is the plain target's
                    by_arch[arch] = (fingerprint(kind, self._project, target), result[kind])
        return {path: self._lock_at(path, by_arch) for path, by_arch in by_path.items()}

    def _lock_at(self, path: Path, by_arch: Mapping[str, tuple[dict[str, str], _Resolved]]) -> Lock:
        """Architectures that this run leaves out stay as they are."""
        old = self._locks.read(path) or Lock("", {})
        inputs = {**old.inputs, **{arch: digests for arch, (digests, _) in by_arch.items()}}
        resolved = {arch: _Resolved(old.pins_for(arch), old.asked.get(arch)) for arch in old.inputs}
        resolved |= {arch: each for arch, (_, each) in by_arch.items()}
        pins = lockfile.merge({arch: each.pins for arch, each in resolved.items()})
        asked = {arch: each.asked for arch, each in resolved.items() if each.asked}
        return Lock(self._project.name, inputs, pins, asked)

    def _moves(self, paths: _Paths, new: dict[Path, Lock]) -> Iterator[Move]:
        for (target, kind), path in paths.items():
            label = target.python.name
            if path != self._locks.path_of(kind, target.without_variant()):
                label += f"_{target.variant}"
            label += libc_mark(target)
            old = self._locks.read(path)
            yield from requirement_moves(old.pins if old else (), new[path].pins, kind, label)
            # A further architecture brings further files.
            if old and old.inputs.keys() == new[path].inputs.keys():
                arch = target.platform.arch
                yield from rehashed(old.pins_for(arch), new[path].pins_for(arch), kind, label)

    def _warn_unknown_packages(
        self, toolchain: PinTable, locks: list[Lock], of_parts: list[PartLocks]
    ) -> None:
        names = {canonicalize_name(pin.name) for pins in toolchain.values() for pin in pins}
        names |= {canonicalize_name(name) for part in of_parts for name in part.packages}
        names |= {canonicalize_name(name_of(pin.url)) for pin in self._locks.downloads.pins.all()}
        names |= {
            canonicalize_name(pin.name)
            for lock in locks
            for pin in with_build_requirements(lock.pins)
        }
        for package in self._upgrade.packages:
            if canonicalize_name(Requirement(package).name) not in names:
                events.warn(f"--upgrade-package {package} names nothing in the locks")


def _differs(path: Path, text: str) -> bool:
    return not path.is_file() or path.read_bytes() != text.encode()


def _is_another_tools(path: Path) -> bool:
    """Such as a lock of pip-compile's, whose pins the new one starts from."""
    return path.is_file() and not read_requirements_text(path).startswith("# Written by `tfbuild ")
