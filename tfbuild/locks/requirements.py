"""The pins that one target's steps install: from its locks, or else resolved and cached."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild import events
from tfbuild.errors import Error
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.inputs import Declared, Inputs, Kind, build_inputs, test_inputs
from tfbuild.locks.pin import Pin
from tfbuild.locks.resolvers import resolve_cached
from tfbuild.machine import Machine
from tfbuild.plan import Target
from tfbuild.project.metadata import Project


@dataclass(frozen=True)
class Requirements:
    """Where one target's pins come from."""

    machine: Machine
    project: Project | None
    target: Target
    locks: LockFolder | None

    def for_build(self, dynamic: Sequence[str] = ()) -> tuple[Pin, ...]:
        """Pins for the static build requirements, and for those that the backend asked for."""
        assert self.project is not None
        return self.pins("build", build_inputs(self.project, self.target, dynamic))

    def for_tests(self, declared: Declared) -> tuple[Pin, ...]:
        """Pins for the wheel's dependencies and the tests' own."""
        return self.pins("requirements", test_inputs(self.project, self.target, declared))

    def locked(self, kind: Kind) -> tuple[Pin, ...] | None:
        """What the lock holds, stale or not; None if there is no lock."""
        lock = self.locks.read(self.locks.path_of(kind, self.target)) if self.locks else None
        return lock.pins_for(self.target.platform.arch) if lock else None

    def pins(self, kind: Kind, inputs: Inputs) -> tuple[Pin, ...]:
        """The lock's if it is current and meets the inputs; else resolved, starting from it."""
        pins = self.locked(kind)
        if self.locks and pins is not None and not self.locks.problem(kind, self.target):
            lacking = unmet(inputs.requirements, pins)
            if not lacking:
                return pins
            name = self.locks.path_of(kind, self.target).name
            message = f"{name} does not meet {', '.join(lacking)}"
            if self.target.settings.locked:
                parts = self.machine.toolchain(self.target).parts
                hints = [part.lock_hint for part in parts if part.lock_hint]
                raise Error(message, "; ".join(["run `tfbuild lock`", *hints]))
            events.warn(f"{message}; run `tfbuild lock`")
        return resolve_cached(self.machine, self.target, inputs, pins or ())


def unmet(requirements: Sequence[str], pins: Sequence[Pin]) -> list[str]:
    """The requirements that these pins do not satisfy."""
    versions = {pin.name: pin.version for pin in pins}

    def is_met(requirement: Requirement) -> bool:
        version = versions.get(canonicalize_name(requirement.name))
        if version is None or version.startswith("@"):
            return version is not None
        return requirement.specifier.contains(version, prereleases=True)

    return [each for each in requirements if not is_met(Requirement(each))]
