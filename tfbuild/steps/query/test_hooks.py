"""Running the tests' hooks before there is a wheel, to learn what they install."""

from contextlib import suppress

from tfbuild.errors import CommandFailed
from tfbuild.locks.hooks_lock import test_command_installs
from tfbuild.steps.context import StepContext
from tfbuild.steps.test.command import run_once
from tfbuild.steps.test.space import test_space
from tfbuild.util import events


def query_test_hooks(context: StepContext) -> None:
    """Without the wheel a command may fail, most often once it has installed all."""
    target = context.action.target
    try:
        with (
            test_space(context, None) as space,
            events.activity(context.subject, "ask the tests' hooks"),
        ):
            space.hook("before-test", target.settings.before_test)
            if test_command_installs(target):
                with suppress(CommandFailed):
                    run_once(space)
    except CommandFailed as failure:
        context.result.is_reusable = False
        events.warn(
            f"without the wheel, {failure.message}; list what it installs after that in "
            "`test-requires`"
        )
