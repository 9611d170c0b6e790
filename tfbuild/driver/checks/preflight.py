"""What can be told of a target before anything compiles: mistakes in its settings, and its name."""

import re
import shutil
from collections.abc import Set

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from tfbuild.driver.abi3 import may_be_abi3
from tfbuild.driver.job import Job
from tfbuild.errors import Error, UsageError
from tfbuild.locks import inputs
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.source import read_pyproject
from tfbuild.resolve.python.source_pins import RequirementFailed
from tfbuild.settings.model import Settings
from tfbuild.steps import naming
from tfbuild.util import process
from tfbuild.wheels.wheel import escape

SDIST_HINT = (
    "the sdist lacks a file that its tests name; build from a checkout, or set `test-command` and "
    "`test-sources` to what it has"
)


def check_settings(project: Project, target: Target) -> None:
    """Raises UsageError. It fetches nothing, and runs none of the project's code."""
    settings, declared = target.settings, inputs.declared_statically(project)
    naming.identity(target, project.name or "unnamed", "1")
    if not settings.no_test:
        # Groups and files can be checked even where extras cannot.
        unknown = inputs.Declared(project.name, (), _AnyExtra())
        inputs.test_inputs(project, target, _declared_for_tests(project, settings) or unknown)
    if declared:
        needed = {canonicalize_name(Requirement(each).name) for each in declared.dependencies}
        needed |= {
            canonicalize_name(Requirement(each).name)
            for extra in declared.extras.values()
            for each in extra
        }
        require_dependencies(settings, declared.name, needed)


def _declared_for_tests(project: Project, settings: Settings) -> inputs.Declared | None:
    """None if only the wheel can tell. A backend may add extras where the project lists none."""
    declared = inputs.declared_statically(project)
    return declared if declared and (declared.extras or not settings.test_extras) else None


class _AnyExtra(dict[str, tuple[str, ...]]):
    def __contains__(self, extra: object) -> bool:
        return True

    def __missing__(self, extra: str) -> tuple[str, ...]:
        return ()


def require_dependencies(settings: Settings, project: str, dependencies: Set[str]) -> None:
    """Refuses a `supplied-by` that is not among the wheel's dependencies."""
    for name in settings.supplied_by:
        if canonicalize_name(name) not in dependencies:
            raise UsageError(
                f"supplied-by names {name}, but {project} does not depend on it",
                "add it to the project's dependencies, at the version that the build uses",
            )


def check_tests(job: Job) -> None:
    """Before a build: what would otherwise stop only its tests."""
    settings, project = job.target.settings, job.run.project
    if settings.no_test:
        return
    for name, script in (
        ("before-test", settings.before_test),
        ("test-command", settings.test_command),
    ):
        _check_syntax(name, script)
    if not job.target.shares_before_all:  # which may make them
        for pattern in settings.test_sources:
            test_sources(job, pattern)
    if declared := _declared_for_tests(project, settings):
        try:
            job.requirements.for_tests(declared)
        except RequirementFailed:
            # It may need a library that a hook has yet to ask for.
            if not (settings.before_all or settings.before_build):
                raise


def test_sources(job: Job, pattern: str) -> list[str]:
    """The project's files that match. Raises UsageError if none does."""
    if names := job.run.snapshot(job.target).matching([pattern]):
        return names
    hint = SDIST_HINT if job.run.project.source.comes_from_sdist else "correct the path"
    raise UsageError(f"test-sources: the project has no {pattern}", hint)


def _check_syntax(name: str, script: str) -> None:
    if not script or not (bash := shutil.which("bash")):
        return
    finished = process.run([bash, "-n", "-O", "extglob", "-c", script])
    if finished.status:
        cause = re.sub(r"^\S+: -c: ", "", finished.error_text.splitlines()[0])
        raise Error(f"{name} is not valid shell: {cause}", "correct it")


def wheel_name(project: Project, target: Target) -> str | None:
    """None unless pyproject.toml has the name and the version, and nothing speaks of abi3."""
    table = read_pyproject(project.folder).get("project", {})
    if not project.name or "version" not in table or may_be_abi3(project, target.settings):
        return None
    try:
        name, version = naming.identity(target, project.name, str(Version(str(table["version"]))))
    except InvalidVersion:
        return None
    abi = target.python.abi
    return f"{escape(name)}-{version}-{abi.removesuffix('t')}-{abi}-{target.platform.tag}.whl"
