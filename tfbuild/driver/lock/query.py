"""Running a target's backend and hooks without building it, to learn what they ask for."""

from contextlib import suppress
from dataclasses import replace

from tfbuild.driver.job import Job
from tfbuild.driver.lock import backend_answers
from tfbuild.driver.lock.backend_answers import Answers
from tfbuild.driver.run import Run
from tfbuild.errors import Error, abbreviate
from tfbuild.locks.hooks_lock import test_command_installs
from tfbuild.locks.inputs import Declared
from tfbuild.parts.cuda import resolving
from tfbuild.resolve.hook_needs import meeting_needs
from tfbuild.resolve.requirements import Requirements, StaleLock
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.util import events


def ask(run: Run, requirements: Requirements) -> tuple[Requirements, Answers, set[str]]:
    """The requirements with all that the hooks need, the backend's answers, and what it read."""
    job = Job(run, requirements)
    job.log = run.machine.cache.folder() / "log"
    said, read = meeting_needs(job, lambda: _ask_backend(job))
    if job.target.settings.before_test or test_command_installs(job.target):
        meeting_needs(job, lambda: _ask_tests(job, said.declared))
    return job.requirements, said, read


def _ask_backend(job: Job) -> tuple[Answers, set[str]]:
    return resolving.following(
        job,
        lambda: backend_answers.ask_backend(job.run, job.requirements),
        lambda asked: asked[0].declared,
    )


def _ask_tests(job: Job, declared: Declared) -> None:
    """There is no wheel yet, so a command may fail, most often once it has installed all."""
    from tfbuild.steps.test.run import run_test_command, test_space

    try:
        with (
            test_space(job, None, job.requirements.for_tests(declared)) as space,
            events.activity(job.target.id, "ask the tests' hooks"),
        ):
            space.hook("before-test", job.target.settings.before_test)
            if test_command_installs(job.target):
                with suppress(CommandFailed):
                    run_test_command(space)
    except CommandFailed as failure:
        events.warn(
            f"without the wheel, {failure.message}; list what it installs after that in "
            "`test-requires`"
        )


def problem(run: Run, requirements: Requirements) -> str | None:
    """For `lock --check`. The backend runs only if a file that it read has changed."""
    doubts = list(backend_answers.doubts(run, requirements))
    if not doubts:
        return None
    target = requirements.target
    strict = replace(target, settings=replace(target.settings, locked=True))
    requirements = replace(requirements, target=strict)
    try:
        requirements, said, _ = ask(run, requirements)
        backend_answers.confirm(run, requirements, said)
        requirements.for_tests(said.declared)
    except StaleLock as stale:
        return stale.message
    except Error as error:
        _, path, _, changed = doubts[-1]
        cause = f"{abbreviate(changed)} changed, and the backend cannot be asked again"
        return f"{path.name} may be stale: {cause}: {error.message}"
    return None
