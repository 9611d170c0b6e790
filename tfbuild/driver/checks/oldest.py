"""Importing a wheel with the oldest Python and the oldest dependencies that it allows.

No lock has these, so they are resolved, starting from the pins of the tests.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.driver.job import Job
from tfbuild.driver.outcome import Built
from tfbuild.engines.caller import Caller
from tfbuild.errors import Error
from tfbuild.locks.declared import Declared, declared_by
from tfbuild.locks.inputs import LockInputs, dependency_inputs
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.platforms import Python
from tfbuild.resolve.inputs import Inputs
from tfbuild.resolve.python.source_pins import RequirementFailed
from tfbuild.steps.action import WHEEL, Action, TryImport
from tfbuild.uv.failures import NoSolution
from tfbuild.wheels.findings import Finding, error, warning
from tfbuild.wheels.pythons import older_python

PYTHON_CHECK = "oldest-python"
DEPENDENCY_CHECK = "oldest-dependency"
_MAX_RELEASES = 8  # that are tried to find one for the hint


def check_oldest(job: Job, built: Built, tests: Action) -> list[Finding]:
    """For a wheel that has passed `tests`."""
    target = job.target
    waive = target.settings.waive
    python = None if built.shares else older_python(built.path, target.python)
    declared = declared_by(built.path, target)
    direct = {
        canonicalize_name(requirement.name)
        for requirement in applying(declared.dependencies, target)
    }
    compiled = [
        pin
        for pin in tests.pins
        if pin.name in direct and pin.name in built.record.compiled_against and not pin.source
    ]
    trial = _Trial(job, built.path, tests)
    findings: list[Finding] = []
    if python and PYTHON_CHECK not in waive:
        findings += trial.unless_untried(PYTHON_CHECK, trial.on_python(python))
    if DEPENDENCY_CHECK not in waive:
        for pin in compiled:
            findings += trial.unless_untried(DEPENDENCY_CHECK, trial.with_oldest(pin, declared))
    return findings


class _Trial:
    """Imports one wheel in other environments than that of its tests."""

    def __init__(self, job: Job, wheel: Path, tests: Action) -> None:
        self._job = job
        self._target = job.target
        self._project = job.requirements.project
        self._resolver = job.requirements.resolver
        self._wheel = wheel
        self._tests = tests

    def unless_untried(self, check: str, findings: Iterator[Finding]) -> list[Finding]:
        """A trial proves nothing if it cannot be set up, or if the tested versions fail it too."""
        try:
            found = list(findings)
        except Error as problem:
            is_unavailable = isinstance(problem, NoSolution | RequirementFailed)
            if not (is_unavailable or self._resolver.machine.network.offline):
                raise
            return [warning(check, f"this could not be tried: {problem.message.splitlines()[0]}")]
        target = self._target
        may_need_more = target.settings.before_test or "import" in target.settings.waive
        if found and may_need_more and self._import_error(target, self._dependencies(target)):
            return [warning(check, "this could not be tried, as importing needs the tests' set-up")]
        return found

    def _dependencies(self, target: Target) -> tuple[Pin, ...]:
        inputs = dependency_inputs(self._project, target, declared_by(self._wheel, target))
        return self._resolver.resolve(target, inputs, self._tests.pins)

    def on_python(self, python: Python) -> Iterator[Finding]:
        older = replace(self._target, python=python)
        if cause := self._import_error(older, self._dependencies(older)):
            yield error(
                PYTHON_CHECK,
                f"the wheel installs on Python {python.name}, but fails to import there: {cause}",
                f'mend that, or set requires-python = ">={self._target.python.version}"',
            )

    def with_oldest(self, tested: Pin, declared: Declared) -> Iterator[Finding]:
        releases = islice(self._older_releases(tested, declared), _MAX_RELEASES)
        oldest, pins = next(releases, ("", ()))
        if not oldest or not (cause := self._import_error(self._target, pins)):
            return
        with self._resolver.machine.cache.scratch() as scratch:
            log = scratch / "log"  # the search is no part of the failure
            log.touch()
            working = (
                version
                for version, pins in releases
                if not self._import_error(self._target, pins, log)
            )
            floor = next(working, Version(tested.version).public)
        yield error(
            DEPENDENCY_CHECK,
            f"the wheel allows {tested.name} {oldest}, and cannot be imported with that: {cause}",
            f'require "{tested.name}>={floor}" in the dependencies',
        )

    def _older_releases(
        self, tested: Pin, declared: Declared
    ) -> Iterator[tuple[str, tuple[Pin, ...]]]:
        """The first allowed release of each minor version, with the other dependencies for it."""
        target = self._target
        resolver = self._resolver
        inputs = dependency_inputs(self._project, target, declared)
        # Users have none of the project's own constraints.
        sources = replace(inputs.sources, constraints=(), overrides=())
        inputs = replace(inputs, sources=sources, preferred=())
        dependencies = applying(declared.dependencies, target)
        allowed = [
            str(dependency)
            for dependency in dependencies
            if canonicalize_name(dependency.name) == tested.name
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
                yield str(version), resolver.resolve(with_uv, bound, self._tests.pins)
            floor = f"{version.major}.{version.minor + 1}"

    def _import_error(self, target: Target, pins: tuple[Pin, ...], log: Path | None = None) -> str:
        """Why the wheel cannot be imported with these pins; empty if it can."""
        inputs = Inputs(
            replace(self._job.requirements, target=target),
            adjustments=self._tests.adjustments,
            files={WHEEL: self._wheel},
            pins=pins,
        )
        caller = Caller(self._target.id, log or self._job.log)
        _, finished = self._job.run.resolver.complete(TryImport(), inputs, caller)
        finished.raise_failure()
        return finished.result.import_error
