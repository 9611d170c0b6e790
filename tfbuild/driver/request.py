"""What a command was asked to work on: a project, its settings and its targets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from tfbuild import plan
from tfbuild.cache import Cache
from tfbuild.driver.handover import handed_over
from tfbuild.driver.job import Job
from tfbuild.driver.languages import with_languages
from tfbuild.driver.lock import query
from tfbuild.driver.run import Run
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, NotBuildable, UsageError, abbreviate, nearest
from tfbuild.executors.docker.images import Image
from tfbuild.locks.folder import KINDS, LockFolder
from tfbuild.platforms import host_arch
from tfbuild.project.metadata import Project, read_project
from tfbuild.project.source import open_source
from tfbuild.proxy.replay import Replay
from tfbuild.resolve.extension import resolve_extensions
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.config import Config, assign, matches
from tfbuild.settings.load import load_config
from tfbuild.settings.model import Settings, specs
from tfbuild.settings.readers import Flag
from tfbuild.toolchain.toolchain import check_buildable
from tfbuild.util import events
from tfbuild.util.process import map_in_threads
from tfbuild.wheels.findings import CHECKS


@dataclass(frozen=True)
class Request:
    """A project with its settings from every source, before anything is fetched."""

    project: Project
    config: Config
    cache: Cache

    @cached_property
    def settings(self) -> Settings:
        return self.config.resolve()

    @cached_property
    def locks(self) -> LockFolder:
        return LockFolder(self.project, self.settings.lock_dir)

    def with_default(self, name: str, value: object) -> "Request":
        """The same with another default, which every source of settings overrides."""
        default = assign(specs()[name], value, "default", from_file=False)
        return replace(self, config=Config((default,)) + self.config)

    def targets(self, only: Sequence[str] = ()) -> list[plan.Target]:
        """The planned targets that match `only`. Refuses those that cannot be built."""
        self.config.report_notes()
        planned = plan.plan(self.config, self.project.requires_python, host_arch())
        targets = [each for each in planned if not only or matches(only, each.id)]
        if not targets:
            ids = ", ".join(each.id for each in planned)
            raise UsageError(f"--only {' '.join(only)} matches no target", f"the targets are {ids}")
        if left_out := handed_over(planned, self.locks):
            targets = _without(targets, left_out)
        for target in targets:
            check_buildable(target, host_arch())
            check_waivers(target.settings)
        for extension in resolve_extensions():
            targets = [extension.as_locked(target, self.locks) for target in targets]
        return targets

    def whole_matrix(self) -> list[str]:
        """The ids of the targets that tfbuild builds for a release."""
        return [target.id for target in self.release_targets()]

    def release_targets(self) -> list[plan.Target]:
        targets = plan.whole_matrix(self.config, self.project.requires_python, host_arch())
        left_out = handed_over(targets, self.locks)
        return [target for target in targets if target.id not in left_out]

    def start(
        self, targets: Sequence[plan.Target], downloads: Replay | None = None, *, cluster: str = ""
    ) -> Run:
        """A run for these targets. Refuses, or warns of, locks that do not cover them."""
        problems = self.locks.problems(targets, host_arch())
        if problems and self.settings.locked:
            raise Error("\n".join(problems), "run `tfbuild lock`, and commit the result")
        if self.locks.toolchain:
            for problem in problems:
                events.warn(f"{problem}; run `tfbuild lock`")
        else:
            events.note("there are no locks; `tfbuild lock` pins what goes into the wheels")
        return Run(
            self.machine(targets), self.project, self.settings, downloads=downloads, cluster=cluster
        )

    def machine(self, targets: Sequence[plan.Target]) -> Machine:
        """This machine, with the project's toolchain lock and image lock."""
        home = self.project.source.home
        return Machine(self.settings, self.cache, self.locks.toolchain, targets, home)

    def requirements(self, run: Run, target: plan.Target) -> Requirements:
        """Those of the project's locks."""
        return Requirements(run.python, self.project, self.locks.with_needs(target), self.locks)

    def job(self, run: Run, target: plan.Target, output: Path | None = None) -> Job:
        return Job(run, self.requirements(run, target), output)

    def lock_problems(self, targets: Sequence[plan.Target]) -> list[str]:
        """All that is missing or stale, which may take asking the backend."""
        if problems := self.locks.problems(targets, host_arch()):
            return problems
        with Run(self.machine(targets), self.project, self.settings) as run:

            def problem(target: plan.Target) -> str | None:
                requirements = self.requirements(run, target)
                snapshot = run.snapshots.of(self.project, target)
                for extension in resolve_extensions():
                    if of_part := list(extension.lock_problems(requirements, snapshot)):
                        return of_part[0]
                return query.backend_problem(run, snapshot, requirements)

            found = map_in_threads(problem, self._one_per_lock(targets), run.machine.jobs + 1)
        return list(dict.fromkeys(filter(None, found)))

    def _one_per_lock(self, targets: Sequence[plan.Target]) -> list[plan.Target]:
        """Variants that have the same locks need not all be asked."""
        first: dict[object, plan.Target] = {}
        for target in targets:
            paths = tuple(self.locks.path_of(kind, target) for kind in KINDS)
            first.setdefault((paths, target.platform.arch), target)
        return list(first.values())

    def images(self, only: Sequence[str] = ()) -> list[Image]:
        return self.machine(self.targets(only)).images.all()


def _without(targets: list[plan.Target], left_out: dict[str, NotBuildable]) -> list[plan.Target]:
    """Raises the first one's refusal if no target remains."""
    kept = [target for target in targets if target.id not in left_out]
    refusals = [left_out[target.id] for target in targets if target.id in left_out]
    if not kept:
        raise refusals[0]
    if refusals:
        cause = refusals[0].cause
        events.note(f"a release has cibuildwheel build {abbreviate(list(left_out), 2)}, as {cause}")
    return kept


def open_request(
    path: Path, command: str, flags: Sequence[Flag], cache: Cache, *, relocking: bool = False
) -> Request:
    """Reads the project at `path`, a folder or an sdist, and its settings."""
    source = open_source(path, cache)
    config = load_config(source.root, source.pyproject, command, flags, os.environ)
    request = Request(read_project(source, config.resolve().package), config, cache)
    with_found = with_languages(request.project, config)
    # tfbuild 0.1 found no language in a project's files, and its locks stay valid.
    if with_found != config and (relocking or not request.locks.are_all_of_0_1()):
        request = replace(request, config=with_found)
    # One date serves the whole run, even across midnight.
    today = datetime.now(UTC).strftime("%Y%m%d")
    return request.with_default("date", today) if request.settings.nightly else request


def check_waivers(settings: Settings) -> None:
    """Refuses a `waive` that names no check."""
    for name in settings.waive:
        if name not in CHECKS:
            raise UsageError(
                f"waive: unknown check {name}", nearest(name, CHECKS) or ", ".join(CHECKS)
            )
