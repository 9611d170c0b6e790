"""Running one action's step."""

from collections.abc import Callable

from tfbuild.cache.disk import from_os_error
from tfbuild.errors import Error
from tfbuild.steps import action
from tfbuild.steps.before_all import run_before_all
from tfbuild.steps.build.wheel import build_requirement, build_wheel
from tfbuild.steps.context import StepContext
from tfbuild.steps.query.backend import query_backend
from tfbuild.steps.query.test_hooks import query_test_hooks
from tfbuild.steps.result import Failure, Incomplete
from tfbuild.steps.sdist.make import make_sdist
from tfbuild.steps.sdist.prove import prove_sdist
from tfbuild.steps.shell import run_shell
from tfbuild.steps.test.run import run_tests, try_import
from tfbuild.util.trees import remove

_STEPS: dict[type[action.Step], Callable[[StepContext], None]] = {
    action.BeforeAll: run_before_all,
    action.Build: build_wheel,
    action.BuildRequirement: build_requirement,
    action.Query: query_backend,
    action.MakeSdist: make_sdist,
    action.ProveSdist: prove_sdist,
    action.RunTests: run_tests,
    action.TryImport: try_import,
    action.QueryTestHooks: query_test_hooks,
    action.Shell: run_shell,
}


def run_step(context: StepContext) -> None:
    """Fills in the context's result. A failure is put there, and not raised."""
    try:
        _STEPS[type(context.action.step)](context)
    except Incomplete as incomplete:
        context.result.missing = incomplete.missing
        # What it made for want of that is of no use.
        context.result.file = ""
        remove(context.output)
        context.output.mkdir()
    except Error as error:
        context.result.failure = Failure.of(error)
    except OSError as error:
        context.result.failure = Failure.of(from_os_error(error))
