"""What comes of a job, and the manifest's record that is assembled from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from tfbuild.backend import variables
from tfbuild.cache.disk import from_os_error
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import Sdist, TargetFailure, TargetResult, recorded_variables
from tfbuild.errors import CommandFailed, Error
from tfbuild.steps.records import BuildRecord, TestRecord
from tfbuild.steps.result import Answers, Finished
from tfbuild.toolchain.pin_file import PinTable
from tfbuild.util import events
from tfbuild.util.redaction import redact
from tfbuild.wheels.findings import Finding, warn_about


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
    kept_wheel: str = ""  # one that failed, relative to the output folder
    seconds: float = 0

    @contextmanager
    def keeping_wheel_on_failure(self, job: Job, wheel: Path) -> Iterator[None]:
        try:
            yield
        except Error:
            self.kept_wheel = job.keep_for_debugging(wheel)
            raise

    def take_tests(self, finished: Finished) -> TestRecord:
        """Records the tests, and warns of their findings. Raises their failure."""
        subject = finished.action.target.id
        record = finished.result.tests
        if record:
            self.tests = msgspec.structs.replace(record, reused=finished.reused)
        if record and finished.result.failure:  # another version of a supplier is a likely cause
            warn_about(
                (finding for finding in record.findings if finding.check == "supplier"), subject
            )
        finished.raise_failure()
        assert self.tests is not None
        warn_about(self.tests.findings, subject)
        return self.tests


def report_failure(job: Job, raised: Error | OSError, kept_wheel: str = "") -> TargetFailure:
    """Says that the job failed at its latest stage, and returns the record of that."""
    error = from_os_error(raised) if isinstance(raised, OSError) else raised
    events.note(f"failed at {job.stage}", job.target.id)
    return TargetFailure(
        stage=job.stage,
        message=redact(error.message),
        hint=redact(error.hint),
        exit_status=error.exit_status,
        log_tail=redact(error.log_excerpt) if isinstance(error, CommandFailed) else "",
        kept_wheel=kept_wheel,
    )


def result_of(job: Job, outcome: Outcome | None) -> TargetResult:
    """The job's entry in the manifest. Without an outcome it is pending."""
    output = job.output
    result = TargetResult.planned(job.target)
    result.status = "pending"
    result.log = str(job.log.relative_to(output))
    if outcome is None:
        return result
    if outcome.failure:
        result.status = "failed"
    elif outcome.wheel:
        result.status = "passed" if outcome.tests else "built"
    result.wheel = outcome.wheel
    result.sha256 = outcome.sha256
    result.tests = outcome.tests
    result.failure = outcome.failure
    result.seconds = round(outcome.seconds, 2)
    result.stages = job.stages
    if outcome.toolchain:
        passed = variables.passed_in(job.target.settings, job.run.environ, build=True)
        result.toolchain = sorted(outcome.toolchain)
        result.variables = recorded_variables(passed)
    if outcome.built:
        result.build = outcome.built.record
        result.shares = outcome.built.shares
    if outcome.tests and job.junit.exists():
        result.junit = str(job.junit.relative_to(output))
    return result
