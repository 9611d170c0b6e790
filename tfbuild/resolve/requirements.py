"""The pins that one target's steps install: from its locks, or else resolved and cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.engines.trees import Tree
from tfbuild.errors import StaleLock
from tfbuild.locks.declared import Declared
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.inputs import Kind, LockInputs, build_inputs, dependency_inputs, test_inputs
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin, pins_key
from tfbuild.locks.project_sources import sources_of
from tfbuild.locks.sources import Sources
from tfbuild.plan import Target
from tfbuild.platforms import Platform
from tfbuild.project.metadata import Project
from tfbuild.resolve.python.install import install
from tfbuild.resolve.python.resolver import PythonResolver
from tfbuild.util import events
from tfbuild.util.digests import digest, sha256_of


@dataclass(frozen=True)
class Requirements:
    """Where one target's pins come from."""

    resolver: PythonResolver
    project: Project | None
    target: Target
    locks: LockFolder | None

    def for_build(self, dynamic: Sequence[str] = ()) -> tuple[Pin, ...]:
        """Pins for the static build requirements, and for those that the backend asked for."""
        assert self.project is not None
        return self._pins("build", build_inputs(self.project, self.target, dynamic))

    def for_tests(self, declared: Declared) -> tuple[Pin, ...]:
        """Pins for the wheel's dependencies and the tests' own."""
        return self._pins("requirements", test_inputs(self.project, self.target, declared))

    def for_dependencies(self, declared: Declared) -> tuple[Pin, ...]:
        """Pins that meet the wheel's dependencies. A lock's may hold more."""
        return self._pins("requirements", dependency_inputs(self.project, self.target, declared))

    def recorded_files(self) -> dict[str, str] | None:
        """For a rebuild: the files that were added to the first build's source."""
        return None

    def sources(self, kind: Kind) -> Sources:
        return sources_of(self.project, self.target, for_tests=kind != "build")

    def prefix(self, kind: Kind, pins: Sequence[Pin], platform: Platform) -> Tree:
        """These pins, installed for `platform`. Those that have no wheel are built right away."""
        machine = self.resolver.machine
        sources = self.sources(kind)
        wheels = [self._wheel(pin, sources, platform) for pin in pins if pin.source]
        from_indexes = [pin for pin in pins if not pin.source]
        python = machine.toolchains.of(self.target).native_python
        return Tree(
            digest(pins_key(from_indexes), list(map(sha256_of, wheels)), python.pins, platform),
            lambda: install(machine, self.target, from_indexes, platform, sources, wheels),
        )

    def report_stale(self, message: str) -> None:
        """Raises StaleLock under --locked, and otherwise warns."""
        if self.target.settings.locked:
            parts = self.resolver.machine.toolchains.of(self.target).parts
            hints = [part.lock_hint for part in parts if part.lock_hint]
            raise StaleLock(message, "; ".join(["run `tfbuild lock`", *hints]))
        events.warn(f"{message}; run `tfbuild lock`")

    def _wheel(self, pin: Pin, sources: Sources, platform: Platform) -> Path:
        wheel = self.resolver.build(self.target, sources, pin).wheel
        if platform.arch == self.target.platform.arch or wheel.name.endswith("-any.whl"):
            return wheel
        # A cross build runs its requirements on this machine.
        return self.resolver.build(replace(self.target, platform=platform), sources, pin).wheel

    def _pins(self, kind: Kind, inputs: LockInputs) -> tuple[Pin, ...]:
        """The lock's if it is current and meets the inputs; else resolved, starting from it."""
        locks = self.locks
        target = self.target
        if locks is None:
            return self.resolver.resolve(target, inputs)
        if self.resolver.upgrade is None and not locks.problem(kind, target):
            pins = locks.pins_of(kind, target) or ()
            name = locks.path_of(kind, target).name
            if lacking := unmet(inputs, pins, target):
                self.report_stale(f"{name} does not meet {', '.join(lacking)}")
            elif edited := self.resolver.edited_paths(target, inputs.sources, pins):
                self.report_stale(
                    f"{name} is stale: the dependencies of {', '.join(edited)} changed"
                )
            else:
                return pins
        return self.resolver.resolve(target, inputs, locks.starting_pins(kind, target))


@dataclass(frozen=True)
class SourceRequirements(Requirements):
    """Those of a requirement that is built from source. Its own pin holds them."""

    pin: Pin
    outer: Sources

    def sources(self, kind: Kind) -> Sources:
        return self.outer.for_source_builds()

    def for_build(self, dynamic: Sequence[str] = ()) -> tuple[Pin, ...]:
        assert self.project is not None
        inputs = build_inputs(self.project, self.target, dynamic, self.sources("build"))
        pins = self.pin.built_with
        if self.resolver.upgrade is None:
            lacking = unmet(inputs, pins, self.target)
            if not lacking:
                return pins
            if self.target.settings.locked:
                message = f"the pins that {self.pin.name} is built with do not meet"
                self.report_stale(f"{message} {', '.join(lacking)}")
        return self.resolver.resolve(self.target, inputs, pins)


def unmet(inputs: LockInputs, pins: Sequence[Pin], target: Target) -> list[str]:
    """The requirements that these pins do not satisfy."""
    by_name = {pin.name: pin for pin in pins}
    overridden = {
        canonicalize_name(each.name) for each in applying(inputs.sources.overrides, target)
    }

    def is_met(requirement: Requirement) -> bool:
        name = canonicalize_name(requirement.name)
        pin = by_name.get(name)
        if pin is None:
            return name in inputs.sources.excludes
        if requirement.url:
            return bool(pin.url) and pin.source in (requirement.url, "")
        if pin.url or name in overridden:
            return True
        return requirement.specifier.contains(pin.version, prereleases=True)

    return [each for each in inputs.requirements if not is_met(Requirement(each))]
