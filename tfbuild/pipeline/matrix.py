"""Runs all targets side by side, and delivers the wheels that pass."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import tfbuild
from tfbuild import events, process
from tfbuild.backend import variables
from tfbuild.backend.session import Session
from tfbuild.digests import sha256_of
from tfbuild.errors import Error
from tfbuild.files import replacing
from tfbuild.pipeline import manifest, produce, superseded
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.manifest import FOLDER, TEST_MANIFEST, Manifest, SourceRecord
from tfbuild.pipeline.sharing import Sharing, is_shareable
from tfbuild.trees import remove
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.findings import announce, waived
from tfbuild.wheels.wheel import read_metadata, requirements_of


def side_by_side(session: Session, jobs: Sequence[Job], work: Callable[[Job], None]) -> None:
    """Compilers and tests queue for the cores, so one job more than cores keeps them all busy."""
    process.map_in_threads(work, jobs, session.jobs + (session.jobs > 1))


class Matrix:
    def __init__(self, session: Session, jobs: Sequence[Job], whole: Sequence[str]) -> None:
        self._session, self._jobs = session, jobs
        self._sharing = Sharing(jobs)
        self._wheels: dict[Job, Path] = {}
        self._lock = threading.Lock()
        snapshot, settings = session.snapshot(jobs[0].target), jobs[0].target.settings
        source = os.path.relpath(session.project.source.given, session.output)
        root = session.project.source.root
        inside = (
            str(session.output.relative_to(root)) if session.output.is_relative_to(root) else None
        )
        self.manifest = Manifest(
            tfbuild=tfbuild.__version__,
            project=session.project.name,
            host=session.host,
            source=SourceRecord(
                source, snapshot.digest, snapshot.commit, snapshot.git_state, inside
            ),
            source_date_epoch=session.source_date_epoch,
            date=settings.date if settings.nightly else None,
            matrix=list(whole),
            targets=[job.result for job in jobs],
        )

    def run(self) -> Manifest:
        last = superseded.last_run(self._session.output)
        remove(self._session.output / FOLDER / "failed")
        remove(self._session.output / FOLDER / TEST_MANIFEST)  # it was of other wheels
        self._save()
        side_by_side(self._session, self._jobs, self._produce)
        for job, wheel in self._wheels.items():
            if is_shareable(wheel.name) and job.result.status != "failed":
                self._deliver_shared(job, wheel)
        self._require_agreement()
        superseded.set_aside(self._session.output, self._jobs, self.manifest, last)
        self._save()
        return self.manifest

    def _produce(self, job: Job) -> None:
        with job.running():
            try:
                job.start_log()
                self._record_inputs(job)
                self._wheels[job] = self._obtain(job)
            finally:
                self._sharing.settle(job, self._wheels.get(job))
            assert job.result.build is not None
            if self._session.settings.sdist and job is self._jobs[0]:
                from tfbuild.pipeline.sdist import make_sdist

                self.manifest.sdist = make_sdist(job)
            if not job.target.settings.no_test:
                tests = produce.test_wheel(job, self._wheels[job], job.result.build.sha256)
                announce(tests.findings, job.target.id)
            if not is_shareable(job.result.build.wheel):
                self._deliver(job, self._wheels[job])
        self._save()

    def _obtain(self, job: Job) -> Path:
        lender = self._sharing.lender(job) if self._sharing.expects_to_share(job) else None
        if lender is None:
            wheel = produce.obtain_wheel(job)
            lender = self._sharing.lender(job) if is_shareable(wheel.name) else None
            if lender is None:
                return wheel
        builder, wheel = lender
        job.result.build, job.result.shares = builder.result.build, builder.target.id
        events.note(f"uses the wheel of {builder.target.id}", job.target.id)
        return wheel

    def _record_inputs(self, job: Job) -> None:
        toolchain, settings = job.toolchain, job.target.settings
        pins = toolchain.build_root.pins() | (
            {} if settings.no_test else toolchain.test_root.pins()
        )
        pins |= toolchain.before_all_root.pins() if settings.before_all else {}
        passed = variables.passed_in(settings, self._session.environ, build=True)
        job.result.toolchain, job.result.variables = (
            sorted(pins),
            manifest.recorded_variables(passed),
        )
        with self._lock:
            known = self.manifest.toolchain | {
                name: list(map(str, each)) for name, each in pins.items()
            }
            self.manifest.toolchain = dict(sorted(known.items()))

    def _deliver_shared(self, job: Job, wheel: Path) -> None:
        """Only a wheel that passed on every Python that it claims is handed over."""
        users = [other for other, used in self._wheels.items() if used == wheel]
        if failed := [other.target.id for other in users if other.result.status == "failed"]:
            job.fail(Error(f"{wheel.name} is withheld, as it failed for {', '.join(failed)}"))
        else:
            self._deliver(job, wheel)

    def _deliver(self, job: Job, wheel: Path) -> None:
        result, destination = job.result, self._session.output / wheel.name
        assert result.build is not None
        if not (destination.is_file() and sha256_of(destination) == result.build.sha256):
            # Even kill -9 leaves no partial file beside the wheels.
            staged = self._session.output / FOLDER / wheel.name
            with replacing(staged) as temporary:
                shutil.copyfile(wheel, temporary)
            staged.replace(destination)
        result.wheel, result.sha256 = wheel.name, result.build.sha256
        result.status = "built" if job.target.settings.no_test else "passed"
        if not result.shares:
            announce(result.build.findings, result.id)

    def _require_agreement(self) -> None:
        delivered = {
            job: self._session.output / job.result.wheel for job in self._jobs if job.result.wheel
        }
        if len(set(delivered.values())) < 2:
            return

        declared = {path: requirements_of(read_metadata(path)) for path in delivered.values()}
        for path, finding in check_agreement(declared):
            for job in (job for job, wheel in delivered.items() if wheel == path):
                assert job.result.build is not None
                if finding.check in job.target.settings.waive:
                    job.result.build.findings += waived([finding], job.target.settings.waive)
                    continue
                path.unlink(missing_ok=True)
                job.result.wheel = job.result.sha256 = None
                job.fail(Error(f"{finding.message} [{finding.check}]", finding.hint))

    def _save(self) -> None:
        with self._lock:
            self.manifest.executor = self._session.executor_name
            self.manifest.write(self._session.output)
