"""What goes into each kind of lock for one target."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tfbuild.errors import UsageError, nearest
from tfbuild.locks import direct
from tfbuild.locks.declared import Declared
from tfbuild.locks.markers import applying
from tfbuild.locks.pip_needs import test_requires
from tfbuild.locks.project_sources import sources_of
from tfbuild.locks.sources import Sources
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.project.metadata import Project
from tfbuild.settings.model import Settings
from tfbuild.settings.requirements_in import RequirementsFile, read_requirements
from tfbuild.toolchain.toolchain import outline

Kind = Literal["build", "requirements"]


@dataclass(frozen=True)
class LockInputs:
    """What a resolver is asked for."""

    parts: Mapping[str, tuple[str, ...]]  # requirements, by where they were asked for
    constraints: tuple[str, ...] = ()
    own_name: str = ""  # the project's: its published releases are never wanted
    sources: Sources = Sources()
    no_deps: tuple[str, ...] = ()  # packages whose own dependencies are not wanted
    preferred: tuple[str, ...] = ()  # constraints that are dropped if they leave no solution

    @property
    def requirements(self) -> list[str]:
        return [each for part in self.parts.values() for each in part]


def build_inputs(
    project: Project, target: Target, dynamic: Sequence[str] = (), sources: Sources | None = None
) -> LockInputs:
    """The inputs of the build lock. A requirement's own build gets the project's `sources`."""
    parts = {
        "build-system.requires": project.build_requires,
        "build-requires": target.settings.build_requires,
        "the build backend": tuple(dynamic),
    }
    return _with_hooks(project, target, parts, sources)


def hook_inputs(project: Project, target: Target) -> LockInputs:
    """Only what the build's hooks ask for."""
    return _with_hooks(project, target, {}, None)


def _with_hooks(
    project: Project, target: Target, parts: Mapping[str, tuple[str, ...]], sources: Sources | None
) -> LockInputs:
    need = target.needs.build
    sources = sources or sources_of(project, target, for_tests=False)
    return _inputs(
        project,
        target,
        LockInputs(
            {**parts, "hooks": need.requirements + target.needs.before_all.programs},
            need.constraints,
            "",
            sources,
            need.no_deps,
        ),
    )


def test_inputs(project: Project | None, target: Target, declared: Declared) -> LockInputs:
    """The inputs of the requirements lock: the dependencies, and what the tests need."""
    settings = target.settings
    file = requirements_file(project, settings)
    listed = test_requires(project, settings)
    both = listed + target.needs.test
    extras = tuple(f"{declared.name}[{extra}]" for extra in settings.test_extras)
    groups = tuple(each for name in settings.test_groups if project for each in project.group(name))
    parts = {
        declared.name or "dependencies": declared.dependencies + extras,
        "test-requires": listed.requirements,
        "hooks": target.needs.test.requirements,
        "test-groups": groups,
        "requirements.in": tuple(file.requirements),
        **toolchain_requirements(target),
    }
    expanded = {name: tuple(_expand(part, declared, target, set())) for name, part in parts.items()}
    sources = sources_of(project, target, for_tests=True)
    constraints = (*file.constraints, *both.constraints)
    given = LockInputs(
        expanded, constraints, declared.name, sources, both.no_deps, _same_as(declared)
    )
    return _inputs(project, target, given)


def dependency_inputs(project: Project | None, target: Target, declared: Declared) -> LockInputs:
    """Only what the wheel depends on, with the extras that are tested."""
    tested = (
        extra
        for extra in target.settings.test_extras
        if canonicalize_name(extra) in declared.extras
    )
    wanted = declared.dependencies + tuple(f"{declared.name}[{extra}]" for extra in tested)
    parts = {declared.name or "dependencies": tuple(_expand(wanted, declared, target, set()))}
    sources = sources_of(project, target, for_tests=True)
    return _inputs(
        project, target, LockInputs(parts, (), declared.name, sources, (), _same_as(declared))
    )


def _same_as(declared: Declared) -> tuple[str, ...]:
    return tuple(f"{name}=={version}" for name, version in sorted(declared.built_against.items()))


def _inputs(project: Project | None, target: Target, given: LockInputs) -> LockInputs:
    """With only what holds for the target, and with the URL of each package that has one."""
    sources = given.sources
    folder = project.folder if project else None
    urls = dict(sources.urls)
    bounds = (*given.constraints, *sources.constraints, *sources.overrides)
    for bound in applying((line for line in bounds if not line.startswith("-")), target):
        if bound.url:
            urls[canonicalize_name(bound.name)] = bound.url

    def located(requirement: Requirement) -> str:
        name = canonicalize_name(requirement.name)
        if url := urls.get(name) or requirement.url:
            requirement.url = direct.normalized(name, url, sources.home, folder)
            requirement.specifier = SpecifierSet()
        return str(requirement)

    parts = {
        name: tuple(sorted(set(map(located, applying(part, target)))))
        for name, part in given.parts.items()
    }
    kept = {name: part for name, part in parts.items() if part}
    return replace(given, parts=kept, sources=replace(sources, urls=urls))


def _expand(
    requirements: Iterable[str], declared: Declared, target: Target, seen: set[str]
) -> Iterator[str]:
    """Replaces `project[extra]` with what the extra requires."""
    for requirement in applying(requirements, target):
        if canonicalize_name(requirement.name) != declared.name:
            yield str(requirement)
            continue
        for extra in sorted({str(canonicalize_name(extra)) for extra in requirement.extras} - seen):
            if extra not in declared.extras:
                hint = nearest(extra, declared.extras) or "remove it from test-extras"
                raise UsageError(f"{declared.name} has no extra {extra}", hint)
            seen.add(extra)
            yield from _expand(declared.extras[extra], declared, target, seen)


def toolchain_requirements(target: Target) -> dict[str, tuple[str, ...]]:
    return outline(target, host_arch()).requirements


def requirements_file(project: Project | None, settings: Settings) -> RequirementsFile:
    root = project.source.root if project else Path.cwd()
    if settings.requirements:
        # A path on the command line is often relative to where one stands.
        candidates = (root / settings.requirements, Path(settings.requirements))
        return read_requirements(next(filter(Path.is_file, candidates), candidates[0]))
    usual = (root / settings.lock_dir / "requirements.in", root / "requirements.in")
    path = next(filter(Path.is_file, usual), None) if project else None
    return read_requirements(path) if path else RequirementsFile()
