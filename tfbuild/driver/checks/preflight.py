"""What can be told of a target before anything compiles: mistakes in its settings, and its name."""

import re
import shutil

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from tfbuild.driver.abi3 import may_be_abi3
from tfbuild.errors import Error
from tfbuild.locks import inputs
from tfbuild.locks.declared import Declared, declared_statically, require_suppliers_declared
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.source import read_pyproject
from tfbuild.resolve.python.source_pins import RequirementFailed
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.model import Settings
from tfbuild.steps import naming
from tfbuild.steps.test.sources import matching_test_sources
from tfbuild.util import process
from tfbuild.wheels.wheel import escape


def check_settings(project: Project, target: Target) -> None:
    """Raises UsageError. It fetches nothing, and runs none of the project's code."""
    settings = target.settings
    declared = declared_statically(project)
    naming.identity(target, project.name or "unnamed", "1")
    if not settings.no_test:
        # Groups and files can be checked even where extras cannot.
        unknown = Declared(project.name, (), _AnyExtra())
        inputs.test_inputs(project, target, _declared_for_tests(project, settings) or unknown)
    if declared:
        needed = {
            canonicalize_name(Requirement(dependency).name) for dependency in declared.dependencies
        }
        needed |= {
            canonicalize_name(Requirement(each).name)
            for extra in declared.extras.values()
            for each in extra
        }
        require_suppliers_declared(settings, declared.name, needed)


def _declared_for_tests(project: Project, settings: Settings) -> Declared | None:
    """None if only the wheel can tell. A backend may add extras where the project lists none."""
    declared = declared_statically(project)
    return declared if declared and (declared.extras or not settings.test_extras) else None


class _AnyExtra(dict[str, tuple[str, ...]]):
    def __contains__(self, extra: object) -> bool:
        return True

    def __missing__(self, extra: str) -> tuple[str, ...]:
        return ()


def check_tests(project: Project, snapshot: Snapshot, requirements: Requirements) -> None:
    """Before a build: what would otherwise stop only its tests."""
    settings = requirements.target.settings
    if settings.no_test:
        return
    for name, script in (
        ("before-test", settings.before_test),
        ("test-command", settings.test_command),
    ):
        _check_syntax(name, script)
    if not requirements.target.shares_before_all:  # which may make them
        for pattern in settings.test_sources:
            matching_test_sources(project, snapshot, pattern)
    if declared := _declared_for_tests(project, settings):
        try:
            requirements.for_tests(declared)
        except RequirementFailed:
            # It may need a library that a hook has yet to ask for.
            if not (settings.before_all or settings.before_build):
                raise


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
