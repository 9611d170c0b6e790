"""Whether a target's tests can run GPU code on this machine."""

import shlex
from pathlib import Path

from tfbuild.driver.job import Job
from tfbuild.executors.gpu import (
    LOAD_UNIFIED_MEMORY,
    UNIFIED_MEMORY,
    Gpu,
    lacks_unified_memory,
    ready_gpu,
)
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.wheels.findings import Finding, warning

CHECK = "gpu-driver"
_SCRIPT = Path(__file__).with_name("inside") / "start_driver.py"
_REASON = "driver-failed"


def gpu_for(job: Job) -> Gpu | None:
    """None for a target without CUDA, and under emulation."""
    if not job.toolchain.gpu_architectures or job.toolchain.is_emulated:
        return None
    return job.machine.once("gpu", ready_gpu)


def driver_problem(space: Workspace, gpu: Gpu) -> Finding | None:
    """Starts the driver in the test root. Without it, most test suites skip and still pass."""
    argv = (paths.INTERPRETER, "-IS", space.provide(_SCRIPT), f"{paths.STEP}/{_REASON}")
    try:
        space.check_call("starting the GPU driver", argv)
    except CommandFailed as failure:
        hint = "see whether nvidia-smi works here, and what CUDA_VISIBLE_DEVICES is in the tests"
        if lacks_unified_memory(gpu):
            hint = f"{UNIFIED_MEMORY} is missing; run `sudo {shlex.join(LOAD_UNIFIED_MEMORY)}`"
        reason = space.read(_REASON) or failure.message
        return warning(CHECK, f"the GPU driver did not start in the test root: {reason}", hint)
    return None
