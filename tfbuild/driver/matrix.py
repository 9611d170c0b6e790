"""Runs all targets side by side, and keeps the manifest current as they finish."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import tfbuild
from tfbuild.driver import failed_steps, superseded
from tfbuild.driver.abi3 import SharedWheels
from tfbuild.driver.deliver import Delivery
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, TEST_MANIFEST, Manifest, SourceRecord, TargetFailure
from tfbuild.driver.outcome import Outcome, result_of
from tfbuild.driver.produce import produce
from tfbuild.driver.run import Run
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.source import Source
from tfbuild.util import process
from tfbuild.util.trees import remove

T = TypeVar("T")


def side_by_side(run: Run, jobs: Sequence[Job], work: Callable[[Job], T]) -> list[T]:
    return process.map_in_threads(work, jobs, run.engine.targets_at_once())


@dataclass(frozen=True)
class ReleasePlan:
    """What the whole release needs, of which one run may make only a part."""

    targets: tuple[str, ...] = ()
    other_builds: tuple[str, ...] = ()
    needs_sdist: bool = False


class Matrix:
    """One `tfbuild wheel`. Its jobs have one output folder."""

    def __init__(
        self,
        run: Run,
        project: Project,
        jobs: list[Job],
        release: ReleasePlan = ReleasePlan(),
        failed_folder: Path | None = None,
    ) -> None:
        """Steps that fail are kept in any `failed_folder`."""
        self._run = run
        self._project = project
        self._jobs = jobs
        self._output = jobs[0].output
        self._failed_folder = failed_folder
        self._shared = SharedWheels(project, jobs)
        self._delivery = Delivery(jobs)
        self._finished: dict[Job, Outcome] = {}  # as the steps left them, before delivery
        self._results = {job: result_of(job, None) for job in jobs}
        self._lock = threading.Lock()
        settings = jobs[0].target.settings
        snapshot = run.snapshots.of(project, jobs[0].target)
        self.manifest = Manifest(
            tfbuild=tfbuild.__version__,
            project=project.name,
            host=run.machine.host,
            source=_source_record(project.source, snapshot, self._output),
            source_date_epoch=run.resolver.actions.source_date_epoch,
            date=settings.date if settings.nightly else None,
            matrix=list(release.targets),
            gpu_tests=run.settings.gpu_runner_arch,
            other_platforms=run.settings.other_platforms,
            other_builds=release.other_builds,
            needs_sdist=release.needs_sdist,
            targets=[],
            downloads=run.downloads.pins,
        )

    def run(self) -> Manifest:
        """Builds, tests and delivers. A target's failure is in the manifest, and is not raised."""
        output = self._output
        last = superseded.last_run(output)
        remove(output / FOLDER / "failed")
        remove(output / FOLDER / TEST_MANIFEST)  # it was of other wheels
        if self._failed_folder:
            self._run.machine.cache.discard(self._failed_folder)
        self._save()
        side_by_side(self._run, self._jobs, self._work_on)
        if self._failed_folder and self._failed_folder.is_dir():
            self.manifest.write(self._failed_folder)
        superseded.set_aside(output, self._results, self.manifest, last, self._run.settings.sdist)
        return self.manifest

    def _keep_failed_step(self, job: Job, failure: TargetFailure) -> None:
        if self._failed_folder and job.last:
            wheel = self._output / failure.kept_wheel if failure.kept_wheel else None
            with suppress(OSError):  # the failure itself is what the user must hear of
                kept = self._failed_folder / job.target.id
                failure.kept_step = failed_steps.keep(job.last, wheel, kept)

    def _work_on(self, job: Job) -> None:
        with_sdist = self._run.settings.sdist and job is self._jobs[0]
        outcome = produce(job, self._project, self._shared, with_sdist=with_sdist)
        if outcome.failure:
            self._keep_failed_step(job, outcome.failure)
        with self._lock:
            self._finished[job] = outcome
            changed = {job: outcome} | self._delivery.advance(self._finished)
            self._results |= {each: result_of(each, changed[each]) for each in changed}
            pins = {name: list(map(str, each)) for name, each in outcome.toolchain.items()}
            self.manifest.toolchain = dict(sorted((self.manifest.toolchain | pins).items()))
            self.manifest.sdist = self.manifest.sdist or outcome.sdist
            self._save()

    def _save(self) -> None:
        self.manifest.targets = list(self._results.values())
        self.manifest.executor = self._run.engine.executor_name()
        self.manifest.write(self._output)


def _source_record(source: Source, snapshot: Snapshot, output: Path) -> SourceRecord:
    inside = str(output.relative_to(source.root)) if output.is_relative_to(source.root) else None
    path = os.path.relpath(source.given, output)
    own = snapshot.digest_without_outputs()
    return SourceRecord(path, snapshot.digest, snapshot.commit, snapshot.git_state, inside, own)
