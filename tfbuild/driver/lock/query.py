"""Running a target's backend and hooks without building it, to learn what they ask for."""

from dataclasses import dataclass, replace

from tfbuild.driver.job import Job
from tfbuild.driver.lock.backend_answers import check_locks_match_backend, possibly_stale_locks
from tfbuild.driver.run import Run
from tfbuild.errors import Error, StaleLock, abbreviate
from tfbuild.locks.hooks_lock import test_command_installs
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.action import Query, QueryTestHooks
from tfbuild.steps.result import Answers


@dataclass(frozen=True)
class Queried:
    """What a target's backend and hooks have told."""

    requirements: Requirements  # with all that the hooks need
    answers: Answers
    files_read: list[str]


def query(run: Run, requirements: Requirements) -> Queried:
    job = Job(run, requirements)
    result = job.complete_or_explain(Query()).result
    assert result.answers is not None
    if job.target.settings.before_test or test_command_installs(job.target):
        job.complete_or_explain(QueryTestHooks())
    return Queried(job.requirements, result.answers, result.files_read)


def backend_problem(run: Run, snapshot: Snapshot, requirements: Requirements) -> str | None:
    """For `lock --check`. The backend runs only if a file that it read has changed."""
    doubtful = list(possibly_stale_locks(snapshot, requirements))
    if not doubtful:
        return None
    target = requirements.target
    strict = replace(target, settings=replace(target.settings, locked=True))
    try:
        queried = query(run, replace(requirements, target=strict))
        check_locks_match_backend(snapshot, queried.requirements, queried.answers)
        queried.requirements.for_tests(queried.answers.declared)
    except StaleLock as stale:
        return stale.message
    except Error as error:
        lock = doubtful[-1]
        cause = f"{abbreviate(lock.changed)} changed, and the backend cannot be asked again"
        return f"{lock.path.name} may be stale: {cause}: {error.message}"
    return None
