"""What the stages return, and the manifest's record that is assembled from it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from tfbuild.backend import variables
from tfbuild.cache.disk import from_os_error
from tfbuild.driver.job import Job
from tfbuild.driver.lock.backend_answers import Answers
from tfbuild.driver.manifest import (
    BuildRecord,
    Sdist,
    TargetFailure,
    TargetResult,
    TestRecord,
    recorded_variables,
)
from tfbuild.errors import Error
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.toolchain.pin_file import PinTable
from tfbuild.util import events
from tfbuild.util.redaction import redact
from tfbuild.wheels.findings import Finding


@dataclass(frozen=True)
class Built:
    """A verified wheel in the cache."""

    path: Path
    record: BuildRecord
    answers: Answers  # the backend's, while it built
    shares: str | None = None  # the id of the target that built it, if that is another

    def with_findings(self, findings: list[Finding]) -> "Built":
        record = msgspec.structs.replace(self.record, findings=self.record.findings + findings)
        return replace(self, record=record)


@dataclass(frozen=True)
class Tested:
    """What the tests found, and the error that ended them if they failed."""

    record: TestRecord | None  # None if the wheel could not be read
    error: Error | None = None
    warnings: list[str] = field(default_factory=list)  # of its hooks


class WheelFailed(Error):
    """A wheel was made, and then failed its checks or its tests."""

    def __init__(self, cause: Error, kept_wheel: str) -> None:
        super().__init__(cause.message, cause.hint)
        self.cause, self.kept_wheel = cause, kept_wheel


@dataclass
class Outcome:
    """All that came of one job, as far as it got. Only a driver fills it in."""

    toolchain: PinTable = field(default_factory=dict)
    built: Built | None = None
    sdist: Sdist | None = None
    tests: TestRecord | None = None
    failure: TargetFailure | None = None
    wheel: str | None = None  # these two are set once the wheel is the user's
    sha256: str | None = None
    seconds: float = 0


def report_failure(job: Job, raised: Error | OSError) -> TargetFailure:
    """Says that the job failed at its latest stage, and returns the record of that."""
    error = from_os_error(raised) if isinstance(raised, OSError) else raised
    kept_wheel = ""
    if isinstance(error, WheelFailed):
        kept_wheel = error.kept_wheel
        error = error.cause
    stage = job.stages[-1].name if job.stages else "prepare"
    events.note(f"failed at {stage}", job.target.id)
    excerpt = error.log_excerpt if isinstance(error, CommandFailed) else ""
    message, hint = redact(error.message), redact(error.hint)
    kept_step = bool(job.run.failed_steps and (job.run.failed_steps / job.target.id).is_dir())
    return TargetFailure(
        stage, message, hint, error.exit_status, redact(excerpt), kept_wheel, kept_step
    )


def result_of(job: Job, outcome: Outcome | None) -> TargetResult:
    """The job's entry in the manifest. Without an outcome it is pending."""
    result, output = TargetResult.planned(job.target), job.run.output
    result.status, result.log = "pending", str(job.log.relative_to(output))
    if outcome is None:
        return result
    if outcome.failure:
        result.status = "failed"
    elif outcome.wheel:
        result.status = "passed" if outcome.tests else "built"
    result.wheel, result.sha256 = outcome.wheel, outcome.sha256
    result.tests, result.failure = outcome.tests, outcome.failure
    result.seconds, result.stages = round(outcome.seconds, 2), job.stages
    if outcome.toolchain:
        passed = variables.passed_in(job.target.settings, job.run.environ, build=True)
        result.toolchain, result.variables = sorted(outcome.toolchain), recorded_variables(passed)
    if outcome.built:
        result.build, result.shares = outcome.built.record, outcome.built.shares
    if outcome.tests and job.junit.exists():
        result.junit = str(job.junit.relative_to(output))
    return result
