"""Runs all targets side by side, and keeps the manifest current as they finish."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import tfbuild
from tfbuild.driver import superseded
from tfbuild.driver.abi3 import SharedWheels
from tfbuild.driver.deliver import Delivery
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, TEST_MANIFEST, Manifest, SourceRecord
from tfbuild.driver.outcome import Outcome, result_of
from tfbuild.driver.produce import produce
from tfbuild.driver.run import Run
from tfbuild.engines.machine import Machine
from tfbuild.util import process
from tfbuild.util.trees import remove

T = TypeVar("T")


def side_by_side(machine: Machine, jobs: Sequence[Job], work: Callable[[Job], T]) -> list[T]:
    """Compilers and tests queue for the cores, so one job more than cores keeps them all busy."""
    threads = machine.jobs + 1 if machine.jobs > 1 else 1
    return process.map_in_threads(work, jobs, threads)


class Matrix:
    """One `tfbuild wheel`. `whole` has the ids of the release that its jobs are part of."""

    def __init__(self, run: Run, jobs: list[Job], whole: Sequence[str]) -> None:
        self._run, self._jobs = run, jobs
        self._shared, self._delivery = SharedWheels(jobs), Delivery(jobs)
        self._finished: dict[Job, Outcome] = {}  # as the stages left them, before delivery
        self._results = {job: result_of(job, None) for job in jobs}
        self._lock = threading.Lock()
        settings = jobs[0].target.settings
        self.manifest = Manifest(
            tfbuild=tfbuild.__version__,
            project=run.project.name,
            host=run.machine.host,
            source=_source_record(jobs[0]),
            source_date_epoch=run.source_date_epoch,
            date=settings.date if settings.nightly else None,
            matrix=list(whole),
            gpu_tests=run.settings.gpu_runner_arch,
            other_platforms=run.settings.other_platforms,
            targets=[],
            downloads=run.downloads.pins,
        )

    def run(self) -> Manifest:
        """Builds, tests and delivers. A target's failure is in the manifest, and is not raised."""
        output = self._run.output
        last = superseded.last_run(output)
        remove(output / FOLDER / "failed")
        remove(output / FOLDER / TEST_MANIFEST)  # it was of other wheels
        kept = self._run.failed_steps
        if kept:
            self._run.machine.cache.discard(kept)
        self._save()
        side_by_side(self._run.machine, self._jobs, self._work_on)
        if kept and kept.is_dir():
            self._keep_for_shells(kept)
        superseded.set_aside(self._run, self._results, self.manifest, last)
        return self.manifest

    def _keep_for_shells(self, kept: Path) -> None:
        """The next run may have another output folder, or have emptied this one."""
        self.manifest.write(kept)
        for result in self.manifest.targets:
            if result.failure and result.failure.kept_step and result.failure.kept_wheel:
                shutil.copy(self._run.output / result.failure.kept_wheel, kept / result.id)

    def _work_on(self, job: Job) -> None:
        with_sdist = self._run.settings.sdist and job is self._jobs[0]
        outcome = produce(job, self._shared, with_sdist=with_sdist)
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
        self.manifest.executor = self._run.machine.executor_name
        self.manifest.write(self._run.output)


def _source_record(job: Job) -> SourceRecord:
    snapshot, source, output = job.run.snapshot(job.target), job.run.project.source, job.run.output
    inside = str(output.relative_to(source.root)) if output.is_relative_to(source.root) else None
    path = os.path.relpath(source.given, output)
    own = snapshot.digest_without_outputs()
    return SourceRecord(path, snapshot.digest, snapshot.commit, snapshot.git_state, inside, own)
