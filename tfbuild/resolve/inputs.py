"""What is known of a step's inputs so far. An action is made from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.locks.declared import Declared
from tfbuild.locks.pin import Pin
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.action import Adjustments


@dataclass(frozen=True)
class Inputs:
    """Each attempt that finds something missing leads to new ones."""

    requirements: Requirements  # with the target, and all that its hooks have asked for
    declared: Declared | None = None  # the package's dependencies, once its backend has told them
    adjustments: Adjustments = field(default_factory=Adjustments)
    files: Mapping[str, Path] = field(default_factory=dict)  # by role, such as the wheel to test
    pins: tuple[Pin, ...] | None = None  # in place of those that `requirements` would give
