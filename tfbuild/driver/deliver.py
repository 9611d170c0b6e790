"""Putting a wheel in the output folder, once nothing can take it back."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER
from tfbuild.driver.outcome import Built, Outcome, report_failure
from tfbuild.errors import Error
from tfbuild.files import replacing
from tfbuild.steps.result import DEBUG_SYMBOLS
from tfbuild.util.digests import sha256_of
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.findings import require_clean, waived, warn_about
from tfbuild.wheels.pythons import is_shareable
from tfbuild.wheels.wheel import read_metadata, requirements_of


class Delivery:
    """Takes jobs in their planned order, so that the same wheel loses any disagreement."""

    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = jobs
        self._waiting = list(jobs)
        self._requirements: dict[Path, list[str]] = {}  # of the wheels that were delivered

    def advance(self, outcomes: Mapping[Job, Outcome]) -> dict[Job, Outcome]:
        """Delivers what the finished jobs allow. Returns the final outcomes that this decided."""
        decided = {}
        while self._waiting and self._can_decide(self._waiting[0], outcomes):
            job = self._waiting.pop(0)
            decided[job] = self._decide(job, outcomes)
        return decided

    def _can_decide(self, job: Job, outcomes: Mapping[Job, Outcome]) -> bool:
        if job not in outcomes:
            return False
        built = outcomes[job].built
        if built is None or not is_shareable(built.path.name):
            return True
        family = (other for other in self._jobs if other.target.family == job.target.family)
        return all(other in outcomes for other in family)

    def _decide(self, job: Job, outcomes: Mapping[Job, Outcome]) -> Outcome:
        outcome = outcomes[job]
        if outcome.failure or outcome.built is None:
            return outcome
        try:
            _require_passed_everywhere(outcome.built, outcomes)
            built = self._agreeing(job, outcome.built)
            _copy_symbols(built.path.with_name(DEBUG_SYMBOLS), job.output)
            _copy(built, job.output)
        except (Error, OSError) as error:
            return replace(outcome, failure=report_failure(job, error))
        if not built.shares:
            warn_about(built.record.findings, job.target.id)
        return replace(outcome, built=built, wheel=built.path.name, sha256=built.record.sha256)

    def _agreeing(self, job: Job, built: Built) -> Built:
        """Refuses a wheel whose dependencies differ from an earlier one's, unless waived."""
        with_this = self._requirements | {built.path: requirements_of(read_metadata(built.path))}
        found = (finding for path, finding in check_agreement(with_this) if path == built.path)
        findings = waived(found, job.target.settings.waive)
        require_clean(findings)
        self._requirements = with_this
        return built.with_findings(findings)


def _require_passed_everywhere(built: Built, outcomes: Mapping[Job, Outcome]) -> None:
    """An abi3 wheel must pass on every Python that it claims."""
    failed = [
        job.target.id
        for job, outcome in outcomes.items()
        if outcome.failure and outcome.built and outcome.built.path == built.path
    ]
    if failed:
        raise Error(f"{built.path.name} is withheld, as it failed for {', '.join(sorted(failed))}")


def _copy_symbols(saved: Path, output: Path) -> None:
    for path in saved.glob(".build-id/*/*.debug"):
        with replacing(output / FOLDER / DEBUG_SYMBOLS / path.relative_to(saved)) as temporary:
            shutil.copyfile(path, temporary)


def _copy(built: Built, output: Path) -> None:
    destination = output / built.path.name
    if destination.is_file() and sha256_of(destination) == built.record.sha256:
        return
    # Even kill -9 leaves no partial file beside the wheels.
    staged = output / FOLDER / built.path.name
    with replacing(staged) as temporary:
        shutil.copyfile(built.path, temporary)
    staged.replace(destination)
