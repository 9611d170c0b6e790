"""CUDA in steps: the toolkit's wheels for the compilers, the wheel's GPU code, and the driver."""

import shlex
from collections.abc import Set
from pathlib import Path

from packaging.version import Version

from tfbuild.errors import CommandFailed, UsageError
from tfbuild.executors.gpu import (
    LOAD_UNIFIED_MEMORY,
    UNIFIED_MEMORY,
    find_gpu,
    lacks_unified_memory,
)
from tfbuild.parts.cuda import gpu_code, toolkit_wheels
from tfbuild.steps.extension import Inspection, StepExtension
from tfbuild.steps.records import TestRecord
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.findings import Finding, waived, warning

_SCRIPT = Path(__file__).with_name("inside") / "start_driver.py"
_REASON = "driver-failed"


class CudaStep(StepExtension):
    def configure(self, space: Workspace) -> None:
        if space.target.cuda and space.action.step.root == "build":
            _require_known_to_torch(space)
            toolkit_wheels.offer(space)

    def inspect(
        self, space: Workspace, bundler: Bundler, tree: Path, trace: Set[str]
    ) -> Inspection:
        declared = gpu_code.declared_architectures(space, bundler, tree)
        findings = gpu_code.check_compiled(space, bundler, tree, declared)
        return Inspection(findings=tuple(findings), gpu_architectures=declared)

    def prepare_tests(self, space: Workspace, record: TestRecord) -> None:
        if not space.action.gpu:
            return
        if problem := _driver_problem(space):
            record.findings += waived([problem], space.target.settings.waive)
            space.context.result.is_reusable = False  # the driver may start next time
        else:
            record.gpu = "run"


EXTENSION = CudaStep()


def _require_known_to_torch(space: Workspace) -> None:
    """CUDA 13 renamed Jetson Thor from 10.1 to 11.0, and torch 2.9 dropped the old name."""
    architectures = space.toolchain.gpu_architectures
    thor = next((name for name in architectures if name.partition("_")[2].startswith("101")), "")
    torch = next((pin.version for pin in space.action.pins if pin.name == "torch"), "")
    if thor and torch and Version(torch).release >= (2, 9):
        raise UsageError(
            f"torch {torch} cannot compile for {thor}",
            "build that GPU with --cuda 13 --cuda-arch sm_110, or with torch<2.9",
        )


def _driver_problem(space: Workspace) -> Finding | None:
    """Starts the driver in the test root. Without it, most test suites skip and still pass."""
    argv = (paths.INTERPRETER, "-IS", space.provide(_SCRIPT), f"{paths.STEP}/{_REASON}")
    try:
        space.check_call("starting the GPU driver", argv)
    except CommandFailed as failure:
        hint = "see whether nvidia-smi works here, and what CUDA_VISIBLE_DEVICES is in the tests"
        if (gpu := find_gpu()) and lacks_unified_memory(gpu):
            hint = f"{UNIFIED_MEMORY} is missing; run `sudo {shlex.join(LOAD_UNIFIED_MEMORY)}`"
        reason = space.read(_REASON) or failure.message
        return warning(
            "gpu-driver", f"the GPU driver did not start in the test root: {reason}", hint
        )
    return None
