"""The driver: one target's stages in order, each skipped when the cache has its result."""

import time
from dataclasses import replace

from tfbuild.driver.abi3 import SharedWheels, is_shareable
from tfbuild.driver.checks import preflight
from tfbuild.driver.checks.host_variables import check_host_variables
from tfbuild.driver.job import Job
from tfbuild.driver.lock.backend_answers import confirm
from tfbuild.driver.outcome import Built, Outcome, Tested, WheelFailed, report_failure
from tfbuild.engines import cached
from tfbuild.errors import Error
from tfbuild.locks.inputs import declared_by
from tfbuild.parts.cuda import resolving
from tfbuild.resolve.hook_needs import meeting_needs
from tfbuild.util import events
from tfbuild.wheels.findings import Finding, require_clean, waived, warn_about


def produce(job: Job, shared: SharedWheels, *, with_sdist: bool) -> Outcome:
    """Builds and tests the job's wheel. An error fails this job alone."""
    outcome, start = Outcome(), time.time()
    try:
        job.start_log()
        outcome.toolchain = job.toolchain.pins()
        of_host = _check_host(job)
        built = meeting_needs(job, lambda: _wheel(job, shared))
        outcome.built = built = _checked_against_checkout(job, built, of_host)
        outcome.toolchain = job.toolchain.pins()  # with what its hooks asked for
        shared.offer(job, built)
        if with_sdist:
            from tfbuild.steps.sdist.make import make_sdist

            outcome.sdist = meeting_needs(job, lambda: make_sdist(job, built))
        if not job.target.settings.no_test:
            tested = meeting_needs(job, lambda: _cached_or_new_tests(job, built))
            outcome.toolchain = job.toolchain.pins()
            outcome.tests = tested.record
            if tested.error:
                raise WheelFailed(tested.error, job.keep_for_debugging(outcome.built.path))
    except (Error, OSError) as error:
        outcome.failure = report_failure(job, error)
    finally:
        shared.offer(job, outcome.built)  # if there is no wheel, later Pythons must not wait
    outcome.seconds = time.time() - start
    return outcome


def _check_host(job: Job) -> list[Finding]:
    settings, of_root = job.target.settings, job.toolchain.build_root.env
    found = check_host_variables(job.run.project, settings, job.run.environ, of_root)
    findings = waived(found, settings.waive)
    require_clean(findings)
    return findings


def _checked_against_checkout(job: Job, built: Built, of_host: list[Finding]) -> Built:
    """With the findings that a cached wheel cannot have, as they are of this machine."""
    if built.shares:
        return built
    snapshot, findings = job.run.snapshot(job.target), list(of_host)
    if snapshot.untracked or snapshot.omitted:
        from tfbuild.driver.checks.checkout import check_checkout

        home = snapshot.folder_of(job.run.project.package)
        findings += waived(check_checkout(snapshot, home, built.path), job.target.settings.waive)
    try:
        require_clean(findings)
    except Error as error:
        raise WheelFailed(error, job.keep_for_debugging(built.path)) from None
    return built.with_findings(findings)


def _wheel(job: Job, shared: SharedWheels) -> Built:
    return resolving.following(
        job, lambda: _shared_or_own_wheel(job, shared), lambda built: built.answers.declared
    )


def _shared_or_own_wheel(job: Job, shared: SharedWheels) -> Built:
    found = shared.find(job) if shared.is_expected(job) else None
    if found is None:
        own = _cached_or_new_wheel(job)
        confirm(job.run, job.requirements, own.answers)
        found = shared.find(job) if is_shareable(own.path.name) else None
        if found is None:
            return own
    builder, built = found
    events.note(f"uses the wheel of {builder.target.id}", job.target.id)
    return replace(built, shares=builder.target.id)


def _cached_or_new_wheel(job: Job) -> Built:
    inputs = cached.build_inputs(job, job.requirements.for_build())
    if built := cached.find_wheel(job, inputs):
        events.note("unchanged; reusing its wheel", job.target.id)
        return built
    # An unchanged run does not pay for importing the stages.
    from tfbuild.steps.build.wheel import make_wheel

    cached.explain_miss(job, "build", inputs)
    preflight.check_tests(job)
    return make_wheel(job, inputs)


def _cached_or_new_tests(job: Job, built: Built) -> Tested:
    pins = job.requirements.for_tests(declared_by(built.path, job.target))
    inputs = cached.test_inputs(job, built, pins)
    if record := cached.find_tests(job, inputs):
        events.note("unchanged; its tests passed before", job.target.id)
        warn_about(record.findings, job.target.id)
        return Tested(record)
    from tfbuild.steps.test.run import test

    cached.explain_miss(job, "test", inputs)
    log_start = job.log.stat().st_size
    tested = _with_oldest(job, built, test(job, built.path, pins))
    if tested.record and tested.record.status == "passed":
        cached.keep_tests(job, inputs, tested.record, tested.warnings, log_start)
    return tested


def _with_oldest(job: Job, built: Built, tested: Tested) -> Tested:
    """Tests that passed go on to the oldest Python and dependencies that the wheel allows."""
    from tfbuild.driver.checks.oldest import check_oldest

    if tested.error or tested.record is None:
        return tested
    try:
        findings = check_oldest(job, built, tested.record.requirements)
        require_clean(findings)
    except Error as error:
        tested.record.status = "failed"
        return Tested(tested.record, error)
    warn_about(findings, job.target.id)
    tested.record.findings += findings
    return tested
