"""The step that runs a command of the user's in one of a target's roots."""

import shlex
from contextlib import AbstractContextManager

from tfbuild.steps.action import FAILED_WORKSPACE, SYMBOLS, WHEEL, Call, Shell
from tfbuild.steps.before_all import before_all_space
from tfbuild.steps.build_space import build_space
from tfbuild.steps.context import StepContext
from tfbuild.steps.repair.symbols import SAVED
from tfbuild.steps.result import SHELL_OUTPUT
from tfbuild.steps.test.space import WORKING_FOLDER, test_space
from tfbuild.steps.workspace import diagnosis
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipe_steps import write
from tfbuild.util import events, process
from tfbuild.wheels.wheel import read_wheel

_AGAIN = "/run/again"


def run_shell(context: StepContext) -> None:
    step = context.action.step
    assert isinstance(step, Shell)
    context.result.is_reusable = False
    with _space_for(context) as space:
        cwd = WORKING_FOLDER if step.root == "test" else space.places["project"]
        if step.failed:
            _reopen(space, step.failed)
            cwd = step.failed.cwd
        elif step.root == "build":
            (context.output / SHELL_OUTPUT).mkdir()
            space.mount(paths.OUTPUT, context.output / SHELL_OUTPUT, writable=True)
        if SYMBOLS in context.trees:
            _offer_symbols_to_gdb(space)
        context.result.exit_status = _run(space, step.argv, cwd)


def _space_for(context: StepContext) -> AbstractContextManager[Workspace]:
    if context.action.step.root == "before_all":
        return before_all_space(context)
    if context.action.step.root == "build":
        return build_space(context)
    return test_space(context, read_wheel(context.trees[WHEEL], context.services.cache.folder()))


def _reopen(space: Workspace, call: Call) -> None:
    """Goes to the folders that the failed step left, where `again` repeats its last command."""
    space.adopt(space.context.trees[FAILED_WORKSPACE].resolve())
    programs = space.services.cache.folder()
    command = f"cd {shlex.quote(call.cwd)} && exec {shlex.join(call.argv)}"
    write(programs / "again", f"#!/bin/bash\n{command}\n", 0o755)
    space.mount(_AGAIN, programs)
    space.export({"PATH": f"{_AGAIN}:{space.root.env['PATH']}"})
    events.note(f"this is what {call.what} left; `again` runs it again", space.context.subject)


def _offer_symbols_to_gdb(space: Workspace) -> None:
    space.mount(SAVED, space.context.trees[SYMBOLS])
    (space.tmp / ".gdbinit").unlink(missing_ok=True)
    (space.tmp / ".gdbinit").write_text(f"set debug-file-directory {SAVED}\n")


def _run(space: Workspace, argv: tuple[str, ...], cwd: str) -> int:
    space.services.executor.prepare(space.root)
    try:
        return space.status_of(argv, cwd, attached=True)
    except process.TimedOut:
        raise diagnosis.timed_out("the command", space.services.timeout) from None
    finally:
        for problem in space.proxy.problems():
            events.warn(f"{problem.message}; {problem.hint}")
