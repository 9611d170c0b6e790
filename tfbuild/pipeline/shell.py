"""Running any command in a target's build root or test root."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tfbuild.backend import diagnosis
from tfbuild.backend.building import build_space
from tfbuild.backend.workspace import StepFailed
from tfbuild.files import replacing, walk
from tfbuild.locks.inputs import declared_in
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.testing import WORKING_FOLDER, test_space
from tfbuild.toolchain import paths
from tfbuild.wheels.wheel import read_metadata, read_wheel

OUTPUT = "/output"


def run_in_build_root(job: Job, argv: Sequence[str], output: Path | None) -> int:
    """What the command leaves in /output is copied to `output` if it succeeds."""
    log = job.session.cache.folder() / "log"
    try:
        with build_space(job.session, job.target, job.requirements.for_build(), log) as space:
            made = space.writable(OUTPUT)
            job.session.executor.prepare(space.root)
            status = space.status_of(argv, paths.PROJECT, attached=True)
            for name in walk(made) if output and status == 0 else ():
                assert output is not None
                with replacing(output / name) as temporary:
                    shutil.copy(made / name, temporary, follow_symlinks=False)
            return status
    except StepFailed as failure:
        raise diagnosis.explained(failure, job.target, log) from None


def run_in_test_root(job: Job, argv: Sequence[str], wheel: Path) -> int:
    pins = job.requirements.for_tests(declared_in(read_metadata(wheel), job.target))
    with (
        job.session.cache.scratch() as scratch,
        test_space(job, read_wheel(wheel, scratch), pins) as space,
    ):
        job.session.executor.prepare(space.root)
        return space.status_of(argv, WORKING_FOLDER, attached=True)
