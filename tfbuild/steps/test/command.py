"""Running the test command, as often as it may be tried."""

import re

from tfbuild.errors import CommandFailed
from tfbuild.locks.hooks_lock import test_command_installs
from tfbuild.steps.records import TestRecord
from tfbuild.steps.result import JUNIT
from tfbuild.steps.test import junit
from tfbuild.steps.test.sources import SDIST_HINT
from tfbuild.steps.test.space import WORKING_FOLDER
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths


def run_once(space: Workspace) -> None:
    command = space.target.settings.test_command
    prelude = f"PATH=$PATH:{paths.STAND_INS}/bin; " if test_command_installs(space.target) else ""
    space.shell("the test command", command, WORKING_FOLDER, prelude=prelude)


def run_with_retries(space: Workspace, record: TestRecord) -> None:
    """Counts the attempts and the cases in `record`, and puts a JUnit file in the output."""
    reports = []
    try:
        while True:
            record.attempts += 1
            try:
                run_once(space)
                return
            except CommandFailed as failure:
                if record.attempts >= space.target.settings.test_attempts:
                    if _names_what_the_sdist_lacks(space, failure):
                        failure.hint = SDIST_HINT
                    raise
            finally:
                reports.append(junit.take(space.step / JUNIT))
    finally:
        if cases := junit.after_retries(reports):
            junit.write(space.context.output / JUNIT, {space.target.id: cases})
            record.cases = junit.counts(cases)


def _names_what_the_sdist_lacks(space: Workspace, failure: CommandFailed) -> bool:
    project = space.context.optional_project
    if project is None or not project.source.comes_from_sdist:
        return False
    named = re.findall(r"\{(?:project|package)\}/([\w./-]+)", space.target.settings.test_command)
    missing = (name for name in named if not (project.source.root / name).exists())
    return any(name in failure.log_excerpt for name in missing)
