"""What a part of the toolchain can add to steps, in its `parts/NAME/step.py`."""

from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from tfbuild import parts
from tfbuild.steps.records import TestRecord
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.component import Component
from tfbuild.wheels.findings import Finding
from tfbuild.wheels.sbom import Use


@dataclass(frozen=True)
class Inspection:
    """What a part knows of a wheel that is being repaired."""

    findings: tuple[Finding, ...] = ()
    uses: tuple[Use, ...] = ()  # for the SBOM
    licenses: tuple[Component, ...] = ()  # whose texts the wheel must hold
    gpu_architectures: tuple[str, ...] = ()  # that the wheel must have code for


class StepExtension:
    """Each method is called for every target, also for one that does not have the part."""

    def configure(self, space: Workspace) -> None:
        """Sets up the workspace of a build or of before-all, before any command runs there."""

    def inspect(
        self, space: Workspace, bundler: Bundler, tree: Path, trace: Set[str]
    ) -> Inspection:
        """`tree` is the unpacked wheel, and `trace` what the compilers' launchers saw."""
        return Inspection()

    def cpu_flags(self, trace: Set[str], arch: str) -> str:
        """As GCC would spell them: those that the part's own compiler made modules with."""
        return ""

    def prepare_tests(self, space: Workspace, record: TestRecord) -> None:
        """Runs just before the test command."""


def step_extensions() -> list[StepExtension]:
    return parts.extensions("step")
