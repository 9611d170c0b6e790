"""Importing a wheel with the oldest Python and the oldest dependencies that it allows.

No lock has these, so they are resolved, starting from the pins of the tests.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.driver.abi3 import older_python
from tfbuild.driver.job import Job
from tfbuild.driver.outcome import Built
from tfbuild.errors import Error
from tfbuild.locks.inputs import Declared, LockInputs, declared_by, dependency_inputs
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.platforms import Python
from tfbuild.resolve.python.source_pins import RequirementFailed
from tfbuild.steps.test.imports import findings_of, import_each, names_to_import
from tfbuild.steps.test.run import WORKING_FOLDER, test_space
from tfbuild.steps.test.space import libraries_at_hand
from tfbuild.steps.test.undeclared import CHECK
from tfbuild.steps.workspace import excerpt
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.util import events
from tfbuild.uv.failures import NoSolution
from tfbuild.wheels.findings import Finding, error, warning
from tfbuild.wheels.wheel import Wheel, read_wheel

PYTHON_CHECK, DEPENDENCY_CHECK = "oldest-python", "oldest-dependency"
_MAX_RELEASES = 8  # that are tried to find one for the hint
_CAUSE = re.compile(r"[\w.]*(Error|Exception)\b|import \S+: killed")


def check_oldest(job: Job, built: Built, pins: tuple[Pin, ...]) -> list[Finding]:
    """For a wheel that has passed its tests with `pins`."""
    target, waive = job.target, job.target.settings.waive
    python = None if built.shares else older_python(built.path, target.python)
    declared = declared_by(built.path, target)
    direct = {canonicalize_name(each.name) for each in applying(declared.dependencies, target)}
    compiled = [
        pin
        for pin in pins
        if pin.name in direct and pin.name in built.record.compiled_against and not pin.source
    ]
    if not (python or compiled):
        return []
    findings: list[Finding] = []
    with (
        events.activity(target.id, "import with the oldest"),
        job.machine.cache.scratch() as scratch,
    ):
        trial = _Trial(job, read_wheel(built.path, scratch), pins)
        if python and PYTHON_CHECK not in waive:
            findings += trial.unless_untried(PYTHON_CHECK, trial.on_python(python))
        for pin in compiled if DEPENDENCY_CHECK not in waive else ():
            findings += trial.unless_untried(DEPENDENCY_CHECK, trial.with_oldest(pin, declared))
    return findings


class _Trial:
    """Imports one wheel in other environments than that of its tests."""

    def __init__(self, job: Job, wheel: Wheel, pins: tuple[Pin, ...]) -> None:
        self._job, self._wheel, self._pins = job, wheel, pins

    def unless_untried(self, check: str, findings: Iterator[Finding]) -> list[Finding]:
        """A trial proves nothing if it cannot be set up, or if the tested versions fail it too."""
        try:
            found = list(findings)
        except Error as problem:
            is_unavailable = isinstance(problem, NoSolution | RequirementFailed)
            if not (is_unavailable or self._job.machine.network.offline):
                raise
            return [warning(check, f"this could not be tried: {problem.message.splitlines()[0]}")]
        settings = self._job.target.settings
        may_need_more = settings.before_test or CHECK in settings.waive
        if (
            found
            and may_need_more
            and self._failure(self._job, self._dependencies(self._job.target))
        ):
            return [warning(check, "this could not be tried, as importing needs the tests' set-up")]
        return found

    def _dependencies(self, target: Target) -> tuple[Pin, ...]:
        declared = declared_by(self._wheel.path, target)
        inputs = dependency_inputs(self._job.run.project, target, declared)
        return self._job.requirements.resolver.resolve(target, inputs, self._pins)

    def on_python(self, python: Python) -> Iterator[Finding]:
        job, target = self._job, replace(self._job.target, python=python)
        older = Job(job.run, replace(job.requirements, target=target))
        older.log = job.log
        if cause := self._failure(older, self._dependencies(target)):
            yield error(
                PYTHON_CHECK,
                f"the wheel installs on Python {python.name}, but fails to import there: {cause}",
                f'mend that, or set requires-python = ">={job.target.python.version}"',
            )

    def with_oldest(self, tested: Pin, declared: Declared) -> Iterator[Finding]:
        releases = islice(self._older_releases(tested, declared), _MAX_RELEASES)
        oldest, pins = next(releases, ("", ()))
        if not oldest or not (cause := self._failure(self._job, pins)):
            return
        log_end = self._job.log.stat().st_size
        working = (version for version, pins in releases if not self._failure(self._job, pins))
        floor = next(working, Version(tested.version).public)
        os.truncate(self._job.log, log_end)
        yield error(
            DEPENDENCY_CHECK,
            f"the wheel allows {tested.name} {oldest}, and cannot be imported with that: {cause}",
            f'require "{tested.name}>={floor}" in the dependencies',
        )

    def _older_releases(
        self, tested: Pin, declared: Declared
    ) -> Iterator[tuple[str, tuple[Pin, ...]]]:
        """The first allowed release of each minor version, with the other dependencies for it."""
        target, resolver = self._job.target, self._job.requirements.resolver
        inputs = dependency_inputs(self._job.run.project, target, declared)
        # Users have none of the project's own constraints.
        sources = replace(inputs.sources, constraints=(), overrides=())
        inputs = replace(inputs, sources=sources, preferred=())
        dependencies = applying(declared.dependencies, target)
        allowed = [
            str(each) for each in dependencies if canonicalize_name(each.name) == tested.name
        ]
        lowest = replace(sources, uv_options={**sources.uv_options, "resolution": "lowest-direct"})
        with_uv = replace(target, settings=replace(target.settings, resolver="uv"))
        floor = "0"
        while Version(floor) <= Version(tested.version):
            wanted = (*allowed, f"{tested.name}>={floor},<={Version(tested.version).public}")
            found = resolver.resolve(
                with_uv, LockInputs({"the oldest release": wanted}, sources=lowest)
            )
            version = Version(next(pin.version for pin in found if pin.name == tested.name))
            if version == Version(tested.version):
                return
            with suppress(NoSolution, RequirementFailed):  # the other dependencies rule it out
                bound = replace(inputs, constraints=(f"{tested.name}=={version}",))
                yield str(version), resolver.resolve(with_uv, bound, self._pins)
            floor = f"{version.major}.{version.minor + 1}"

    def _failure(self, job: Job, pins: tuple[Pin, ...]) -> str:
        """Why the wheel cannot be imported with these pins; empty if it can."""
        names = names_to_import(self._wheel, job.target.settings)
        with test_space(job, self._wheel, pins, libraries_at_hand(job)) as space:
            job.machine.executor.prepare(space.root)
            listed = " ".join(pin.requirement for pin in pins)
            space.write_log(f"--- Python {job.target.python.name} {listed}")
            start = space.log_size()
            try:
                with job.machine.core():
                    notes = import_each(space, self._wheel, names, WORKING_FOLDER)
            except CommandFailed as failure:
                lines = excerpt.read_lines(job.log, start)
                return next(filter(_CAUSE.match, lines), failure.message)
            findings = findings_of(space, self._wheel, names, notes)
            lacking = (each for each in findings if (each.check, each.severity) == (CHECK, "error"))
            return next((finding.message for finding in lacking), "")
