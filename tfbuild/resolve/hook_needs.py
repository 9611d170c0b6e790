"""Starting a step again, in a fresh workspace, until its root has all that its hooks ask for."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import msgspec

from tfbuild.backend import variables
from tfbuild.driver.job import Job
from tfbuild.driver.run import Run
from tfbuild.errors import Error, UsageError, abbreviate
from tfbuild.locks import hooks_lock
from tfbuild.locks.inputs import hook_inputs
from tfbuild.locks.lockfile import parse_pins, render_pins
from tfbuild.project.needs import Need, Needs
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps import before_all
from tfbuild.steps.workspace.stand_ins import MoreNeeded
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.own_code import own_code
from tfbuild.util.serialize import to_json

T = TypeVar("T")
MAX_RESTARTS = 10
_REMEMBERED = "needs.json"


def with_known_needs(run: Run, requirements: Requirements) -> Requirements:
    """With what the locks record, or what hooks asked for when this very source was last built."""
    locks, target = requirements.locks, requirements.target
    if locks:
        target = locks.with_needs(target)
        requirements = replace(requirements, target=target)
    if any(hooks_lock.hooks_of(target)) and run.optional_project and not target.settings.locked:
        folder = run.machine.cache.find("resolutions", _key(run, requirements))
        if folder:
            target = replace(
                target, needs=msgspec.json.decode((folder / _REMEMBERED).read_bytes(), type=Needs)
            )
    return replace(requirements, target=target)


def _key(run: Run, requirements: Requirements) -> str:
    """A hook can read anything to decide what it asks for."""
    target, locks = replace(requirements.target, needs=Needs()), requirements.locks
    is_old = requirements.target.needs.from_old_lock
    snapshot, sources = run.snapshot(target), replace(requirements, target=target).sources("build")
    return digest(
        (own_code(), snapshot.digest, snapshot.subfolder, snapshot.git_state, target.id, is_old),
        (target.settings.show("build", "test", "lock"), target.settings.package),
        run.downloads.key,
        variables.passed_in(target.settings, run.environ, build=True),
        (locks.hooks.get(target.id) if locks else None, sources.state(run.machine.network)),
    )


def meeting_needs(job: Job, step: Callable[[], T]) -> T:
    """The result of the first attempt whose hooks ask for nothing new."""
    start, stages = job.log.stat().st_size if job.log.exists() else 0, len(job.stages)
    for _ in range(MAX_RESTARTS):
        try:
            return step()
        except MoreNeeded as more:
            lacking = more.need.beyond(job.target.needs.of(more.step))
            _require_unlocked(job.requirements, lacking)
            events.note(f"starting again with {abbreviate(lacking)}, for its hooks", job.target.id)
            _add(job, more)
        # What went wrong for want of those is no part of this build.
        del job.stages[stages:]
        if job.log.exists():
            os.truncate(job.log, start)
    raise Error(
        f"the hooks still ask for more after {MAX_RESTARTS} attempts: {abbreviate(lacking)}",
        "list what they need in `build-requires`, `test-requires`, `library` or `tool`",
    )


def _require_unlocked(requirements: Requirements, lacking: list[str]) -> None:
    locks, target = requirements.locks, requirements.target
    is_locked = locks and locks.toolchain and not locks.problem("build", target)
    if is_locked and requirements.resolver.upgrade is None and not target.needs.from_old_lock:
        requirements.report_stale(f"a hook asks for {abbreviate(lacking)}, which is not locked")


def _add(job: Job, more: MoreNeeded) -> None:
    needs = job.target.needs.adding(more.step, more.need)
    needs = replace(needs, unavailable=needs.unavailable + _unavailable(job, needs, more.need))
    requirements = replace(job.requirements, target=replace(job.target, needs=needs))
    if more.step == "before_all":
        needs = replace(needs, before_all_pins=_before_all_pins(requirements))
    job.requirements = replace(requirements, target=replace(job.target, needs=needs))
    if job.run.optional_project and requirements.resolver.upgrade is None:
        key, cache = _key(job.run, job.requirements), job.machine.cache
        cache.forget("resolutions", key)
        cache.get("resolutions", key, lambda to: (to / _REMEMBERED).write_bytes(to_json(needs)))


def _unavailable(job: Job, needs: Needs, asked: Need) -> tuple[str, ...]:
    """A hook often installs more than its build uses, so what cannot be had is only a warning."""

    def can_solve(left_out: list[str]) -> bool:
        trial = replace(needs, unavailable=(*needs.unavailable, *left_out))
        toolchain = job.machine.toolchain(replace(job.target, needs=trial))
        try:
            for root in (*toolchain.build_roots, toolchain.test_root):
                root.pins()
        except UsageError:
            return False
        return True

    names = [name for name in (*asked.library, *asked.tool) if name not in needs.unavailable]
    if can_solve([]):
        return ()
    left_out = list(names)
    for name in names:
        others = [each for each in left_out if each != name]
        if can_solve(others):
            left_out = others
    return tuple(left_out)


def _before_all_pins(requirements: Requirements) -> str:
    assert requirements.project is not None
    own, locks, target = (
        before_all.own_requirements(requirements),
        requirements.locks,
        requirements.target,
    )
    entry = locks.hooks.get(target.id) if locks else None
    keep = parse_pins(entry.needs.before_all_pins if entry else "", hooks_lock.NAME)
    return render_pins(
        own.resolver.resolve(own.target, hook_inputs(requirements.project, own.target), keep)
    )
