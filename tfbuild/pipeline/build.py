"""The build stage: the backend makes a wheel."""

from pathlib import Path

from tfbuild.backend.building import BuildSpace
from tfbuild.backend.workspace import StepFailed
from tfbuild.pipeline.job import Job
from tfbuild.toolchain import paths

_GIT_TRACE = "git.log"


def build(job: Job, space: BuildSpace) -> Path:
    space.export({"GIT_TRACE": f"{paths.STEP}/{_GIT_TRACE}"})
    made = space.call("build_wheel", job.requirements.for_build)
    wheels = [path for path in made.glob("*.whl") if not path.is_symlink()]
    if len(wheels) != 1:
        raise StepFailed(f"the backend made {len(wheels)} wheels, not one")
    return wheels[0]


def asked_git(space: BuildSpace) -> bool:
    """Whether the build may have seen that the checkout has uncommitted edits."""
    trace = space.step / _GIT_TRACE
    text = trace.read_text(errors="replace") if trace.is_file() else ""
    has_repository = bool(space.session.snapshot(space.target).repositories)
    return has_repository and any(word in text for word in ("dirty", "status", "diff"))
