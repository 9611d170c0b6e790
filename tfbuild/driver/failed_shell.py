"""`tfbuild run --failed`: finding a failed step of the project's last run, and its target."""

import os
from collections.abc import Sequence

from tfbuild.driver import failed_steps
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, TargetResult, read_manifest
from tfbuild.driver.rebuild import recorded_target, restore_variables
from tfbuild.driver.request import Request
from tfbuild.driver.run import Run
from tfbuild.driver.shell import run_in_failed_step
from tfbuild.engines.machine import Machine
from tfbuild.errors import UsageError
from tfbuild.project.metadata import read_project
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.config import matches
from tfbuild.util import events


def run_in_failed(
    request: Request, only: Sequence[str], pythons: Sequence[str], argv: Sequence[str]
) -> int:
    """With the settings of that run, whatever flags it had."""
    folder = failed_steps.folder_of(request.cache, request.project.source)
    path = folder / FOLDER / "manifest.json"
    results = read_manifest(path).targets if path.is_file() else []
    result = _choose(
        [result for result in results if failed_steps.is_kept(folder / result.id)], only, pythons
    )
    target = recorded_target(result, request.config.resolve((result.id,), (result.variant,)))
    project = read_project(request.project.source, target.settings.package)
    pins = request.locks.toolchain
    home = project.source.home
    machine = Machine(request.settings, request.cache, pins, [target], home)
    environ = dict(os.environ)
    restore_variables(environ, result, target.settings)
    with Run(machine, project, request.settings, environ=environ) as run:
        job = Job(run, Requirements(run.python, project, target, request.locks))
        return run_in_failed_step(job, argv, folder / result.id)


def _choose(
    failed: list[TargetResult], only: Sequence[str], pythons: Sequence[str]
) -> TargetResult:
    if not failed:
        raise UsageError(
            "no step failed in the last `tfbuild wheel` of this project, or the cache was pruned",
            "run it again, or drop --failed for a fresh shell",
        )
    ids = ", ".join(each.id for each in failed)
    chosen = [each for each in failed if matches(only or "*", each.id)]
    chosen = [each for each in chosen if not pythons or each.python in pythons]
    if not chosen:
        raise UsageError("no step of that target failed", f"pass --only with one of {ids}")
    if len(chosen) > 1:
        events.note(f"these failed: {ids}; --only picks another than the first")
    return chosen[0]
