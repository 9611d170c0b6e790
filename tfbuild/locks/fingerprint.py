"""A short digest of each declared input of a lock. It needs no network and runs nothing."""

from collections.abc import Sequence
from dataclasses import replace

from tfbuild.locks import inputs
from tfbuild.locks.declared import Declared, declared_statically
from tfbuild.locks.inputs import Kind
from tfbuild.locks.pip_needs import test_requires
from tfbuild.locks.project_sources import sources_of
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.needs import Needs
from tfbuild.util.digests import digest

SOURCE_INPUTS = ("index", "sources")  # they decide whose files a name stands for
BOUNDS = "bounds"


def fingerprint(
    kind: Kind,
    project: Project,
    target: Target,
    scripts: Sequence[str] = (),
    files: Sequence[str] = (),
) -> dict[str, str]:
    """`scripts` and `files` are texts that the backend computes requirements from."""
    settings, target = target.settings, replace(target, needs=Needs())  # hooks.lock has those
    if kind == "build":
        facts = _build_facts(project, target, scripts)
    elif declared := declared_statically(project):
        facts = _static_facts(project, target, declared)
    else:
        facts = _dynamic_facts(project, target, scripts, files)
    if settings.index:
        facts["index"] = ([name for name, _ in settings.index], settings.index_for)
    sources = sources_of(project, target, for_tests=kind != "build")
    facts["sources"] = sources.declared
    facts[BOUNDS] = sources.bounds() if any(sources.bounds()) else None
    digests = {name: digest(value)[:8] for name, value in facts.items() if value}
    return {target.platform.libc.name: target.platform.libc.version} | digests


def _build_facts(project: Project, target: Target, scripts: Sequence[str]) -> dict[str, object]:
    backend = (project.backend, scripts, target.settings.config_settings)
    return {**inputs.build_inputs(project, target).parts, "backend": backend}


def _static_facts(project: Project, target: Target, declared: Declared) -> dict[str, object]:
    wanted = inputs.test_inputs(project, target, declared)
    parts = {
        "dependencies" if name == declared.name else name: part
        for name, part in wanted.parts.items()
    }
    return {**parts, "constraints": wanted.constraints, "no-deps": wanted.no_deps}


def _dynamic_facts(
    project: Project, target: Target, scripts: Sequence[str], files: Sequence[str]
) -> dict[str, object]:
    settings = target.settings
    parts = inputs.toolchain_requirements(target).values()
    listed = test_requires(project, settings)
    return {
        "dependencies": (scripts, project.dependencies, project.extras, files),
        "test-extras": settings.test_extras,
        "test-requires": (
            sorted(listed.requirements + listed.constraints),
            [each for part in parts for each in part],
        ),
        "test-groups": [list(project.group(name)) for name in settings.test_groups],
        "requirements.in": inputs.requirements_file(project, settings),
    }
