"""The way of one target: build, check against the checkout, make the sdist, and test."""

import time
from dataclasses import replace

import msgspec

from tfbuild.driver.abi3 import SharedWheels
from tfbuild.driver.checks import preflight
from tfbuild.driver.checks.checkout import check_against_checkout
from tfbuild.driver.checks.host_variables import require_host_variables_passed
from tfbuild.driver.checks.oldest import check_oldest
from tfbuild.driver.job import Job
from tfbuild.driver.lock.backend_answers import check_locks_match_backend
from tfbuild.driver.misses import explain_miss
from tfbuild.driver.outcome import Built, Outcome, report_failure
from tfbuild.driver.sdist import deliver_sdist
from tfbuild.errors import Error
from tfbuild.project.metadata import Project
from tfbuild.resolve.missing import settled
from tfbuild.resolve.resolver import with_answers
from tfbuild.steps.action import WHEEL, Action, Build, RunTests
from tfbuild.util import events
from tfbuild.wheels.findings import require_clean, warn_about
from tfbuild.wheels.pythons import is_shareable


def produce(job: Job, project: Project, shared: SharedWheels, *, with_sdist: bool) -> Outcome:
    """An error fails this job alone."""
    outcome = Outcome()
    start = time.time()
    try:
        job.start_log()
        outcome.toolchain = job.toolchain.pins()
        of_host = require_host_variables_passed(project, job.toolchain, job.run.environ)
        built = _shared_or_own_wheel(job, project, shared, outcome)
        outcome.toolchain = job.toolchain.pins()  # with what its hooks asked for
        if not built.shares:
            snapshot = job.run.snapshots.of(project, job.target)
            findings = of_host + check_against_checkout(project, snapshot, job.target, built.path)
            with outcome.keeping_wheel_on_failure(job, built.path):
                require_clean(findings)
            built = built.with_findings(findings)
        outcome.built = built
        shared.offer(job, built)
        if with_sdist:
            outcome.sdist = deliver_sdist(job, project, built)
        if not job.target.settings.no_test:
            with outcome.keeping_wheel_on_failure(job, built.path):
                _test(job, project, built, outcome)
    except (Error, OSError) as error:
        outcome.failure = report_failure(job, error, outcome.kept_wheel)
    finally:
        shared.offer(job, outcome.built)  # if there is no wheel, later Pythons must not wait
    outcome.seconds = time.time() - start
    return outcome


def _shared_or_own_wheel(
    job: Job, project: Project, shared: SharedWheels, outcome: Outcome
) -> Built:
    found = shared.find(job) if shared.is_expected(job) else None
    if found is None:
        own = _build(job, project, outcome)
        found = shared.find(job) if is_shareable(own.path.name) else None
        if found is None:
            return own
    builder, built = found
    job.inputs = with_answers(settled(job.inputs), built.answers)
    events.note(f"uses the wheel of {builder.target.id}", job.target.id)
    return replace(built, shares=builder.target.id)


def _build(job: Job, project: Project, outcome: Outcome) -> Built:
    snapshot = job.run.snapshots.of(project, job.target)

    def before_compiling(action: Action) -> None:
        _explain_miss(job, project, "build", action)
        preflight.check_tests(project, snapshot, job.requirements)
        job.run.engine.expect(job.toolchain.likely_roots())

    finished = job.complete(Build(), on_miss=before_compiling)
    result = finished.result
    if result.failure and result.file:
        outcome.kept_wheel = job.keep_for_debugging(finished.file)
    finished.raise_failure()
    assert result.build is not None and result.answers is not None
    if finished.reused:
        events.note("unchanged; reusing its wheel", job.target.id)
    check_locks_match_backend(snapshot, job.requirements, result.answers)
    record = msgspec.structs.replace(result.build, reused=finished.reused)
    return Built(finished.file, record, result.answers)


def _test(job: Job, project: Project, built: Built, outcome: Outcome) -> None:
    def explain(action: Action) -> None:
        _explain_miss(job, project, "test", action)

    finished = job.complete(RunTests(), {WHEEL: built.path}, on_miss=explain)
    outcome.toolchain = job.toolchain.pins()
    record = outcome.take_tests(finished)
    if finished.reused:
        events.note("unchanged; its tests passed before", job.target.id)
    try:
        findings = check_oldest(job, built, finished.action)
        require_clean(findings)
    except Error:
        record.status = "failed"
        raise
    warn_about(findings, job.target.id)
    record.findings += findings


def _explain_miss(job: Job, project: Project, work: str, action: Action) -> None:
    if action.step.root == "before_all":
        return
    reason = "--no-cache or --allow-network is set"
    if job.run.stores.is_lasting(action):
        reason = explain_miss(job.run.machine.cache, project.name, action)
    events.emit("detail", job.target.id, f"must {work}: {reason}")
