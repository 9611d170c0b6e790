"""The pins that one target's steps install: from its locks, or else resolved and remembered."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild import events
from tfbuild.backend.environments import Pin
from tfbuild.backend.session import Session
from tfbuild.errors import Error
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.inputs import Declared, Inputs, Kind, build_inputs, test_inputs
from tfbuild.locks.resolvers import remembered
from tfbuild.plan import Target


@dataclass(frozen=True)
class Requirements:
    session: Session
    target: Target
    locks: LockFolder | None

    def for_build(self, dynamic: Sequence[str] = ()) -> tuple[Pin, ...]:
        return self._pins("build", build_inputs(self.session.project, self.target, dynamic))

    def for_tests(self, declared: Declared) -> tuple[Pin, ...]:
        project = self.session.project if self.session.has_project else None
        return self._pins("requirements", test_inputs(project, self.target, declared))

    def locked(self, kind: Kind) -> tuple[Pin, ...] | None:
        lock = self.locks.read(self.locks.path_of(kind, self.target)) if self.locks else None
        return lock.pins_for(self.target.platform.arch) if lock else None

    def _pins(self, kind: Kind, inputs: Inputs) -> tuple[Pin, ...]:
        pins = self.locked(kind)
        if self.locks and pins is not None and not self.locks.problem(kind, self.target):
            lacking = unmet(inputs.requirements, pins)
            if not lacking:
                return pins
            message = (
                f"{self.locks.path_of(kind, self.target).name} does not meet {', '.join(lacking)}"
            )
            if self.session.settings.locked:
                raise Error(
                    message, "run `tfbuild lock`; name a shared CUDA library in cuda-library"
                )
            events.warn(f"{message}; run `tfbuild lock`")
        return remembered(self.session, self.target, inputs, pins or ())


def unmet(requirements: Sequence[str], pins: Sequence[Pin]) -> list[str]:
    versions = {pin.name: pin.version for pin in pins}

    def is_met(requirement: Requirement) -> bool:
        version = versions.get(canonicalize_name(requirement.name))
        if version is None or version.startswith("@"):
            return version is not None
        return requirement.specifier.contains(version, prereleases=True)

    return [each for each in requirements if not is_met(Requirement(each))]
