"""What goes into each kind of lock for one target."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.digests import digest
from tfbuild.errors import Error, UsageError, nearest
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.project.metadata import Project
from tfbuild.project.source import read_pyproject
from tfbuild.settings.model import Settings
from tfbuild.settings.requirements_in import RequirementsFile, read_requirements
from tfbuild.toolchain.toolchain import outline
from tfbuild.wheels.wheel import name_and_version, requirements_of

Kind = Literal["build", "requirements"]
_MAX_MARKER_CHECKS = 10**6


@dataclass(frozen=True)
class Inputs:
    """What a resolver is asked for."""

    parts: Mapping[str, tuple[str, ...]]  # requirements, by where they were asked for
    constraints: tuple[str, ...] = ()
    own_name: str = ""  # the project's: its published releases are never wanted

    @property
    def requirements(self) -> list[str]:
        return [each for part in self.parts.values() for each in part]


@dataclass(frozen=True)
class Declared:
    """A package's dependencies and extras."""

    name: str
    dependencies: tuple[str, ...]
    extras: Mapping[str, tuple[str, ...]]


def marker_environment(target: Target) -> dict[str, str]:
    """The values of environment markers on the target."""
    full_version = target.python.version + ".99"
    return {
        "implementation_name": "cpython",
        "implementation_version": full_version,
        "os_name": "posix",
        "platform_machine": target.platform.arch,
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_system": "Linux",
        "platform_version": "",
        "python_full_version": full_version,
        "python_version": target.python.version,
        "sys_platform": "linux",
    }


def applying(requirements: Iterable[str], target: Target, extra: str = "") -> Iterator[Requirement]:
    """Those that hold for the target, without their markers."""
    environment = marker_environment(target) | {"extra": extra}
    for text in requirements:
        try:
            requirement = Requirement(text)
            applies = not requirement.marker or requirement.marker.evaluate(environment)
        except (ValueError, KeyError, RecursionError) as error:
            raise UsageError(
                f"the requirement {text[:200]!r} is not valid: {error}", "correct it"
            ) from None
        if applies:
            requirement.marker = None
            yield requirement


def declared_in(metadata: Message, target: Target) -> Declared:
    """From a wheel's METADATA, as it holds for the target."""
    lines = requirements_of(metadata)
    extras = {str(canonicalize_name(str(name))) for name in metadata.get_all("Provides-Extra", [])}
    if len(lines) * len(extras) > _MAX_MARKER_CHECKS:
        raise Error(f"METADATA's requirements times extras are over {_MAX_MARKER_CHECKS:,}")

    def required(extra: str) -> tuple[str, ...]:
        return tuple(map(str, applying(lines, target, extra)))

    name, _ = name_and_version(metadata)
    return Declared(
        canonicalize_name(name), required(""), {extra: required(extra) for extra in sorted(extras)}
    )


def declared_statically(project: Project) -> Declared | None:
    """From pyproject.toml; None if only the backend can tell."""
    if project.dependencies is None or project.extras is None:
        return None
    return Declared(project.name, project.dependencies, project.extras)


def build_inputs(project: Project, target: Target, dynamic: Sequence[str] = ()) -> Inputs:
    """The inputs of the build lock."""
    parts = {
        "build-system.requires": project.build_requires,
        "build-requires": target.settings.build_requires,
        "the build backend": tuple(dynamic),
    }
    return _inputs(parts, target)


def test_inputs(project: Project | None, target: Target, declared: Declared) -> Inputs:
    """The inputs of the requirements lock: the dependencies, and what the tests need."""
    settings = target.settings
    file = _requirements_file(project, settings)
    extras = tuple(f"{declared.name}[{extra}]" for extra in settings.test_extras)
    groups = tuple(each for name in settings.test_groups if project for each in project.group(name))
    parts = {
        declared.name or "dependencies": declared.dependencies + extras,
        "test-requires": settings.test_requires,
        "test-groups": groups,
        "requirements.in": tuple(file.requirements),
        **_toolchain_requirements(target),
    }
    expanded = {name: tuple(_expand(part, declared, target, set())) for name, part in parts.items()}
    return _inputs(expanded, target, tuple(file.constraints), declared.name)


def _inputs(
    parts: Mapping[str, tuple[str, ...]],
    target: Target,
    constraints: tuple[str, ...] = (),
    own_name: str = "",
) -> Inputs:
    kept = {
        name: tuple(sorted(set(map(str, applying(part, target))))) for name, part in parts.items()
    }
    inputs = Inputs({name: part for name, part in kept.items() if part}, constraints, own_name)
    for requirement in map(Requirement, inputs.requirements):
        if requirement.url and not re.match(r"https?://[^/@]+/[^?]*\.whl(#|$)", requirement.url):
            raise UsageError(
                f"{requirement.name} is required from a path, a repository or a private URL",
                "serve its wheel from an `index`, and require it by name",
            )
    return inputs


def _expand(
    requirements: Iterable[str], declared: Declared, target: Target, seen: set[str]
) -> Iterator[str]:
    """Replaces `project[extra]` with what the extra requires."""
    for requirement in applying(requirements, target):
        if canonicalize_name(requirement.name) != declared.name:
            yield str(requirement)
            continue
        for extra in sorted({str(canonicalize_name(each)) for each in requirement.extras} - seen):
            if extra not in declared.extras:
                hint = nearest(extra, declared.extras) or "remove it from test-extras"
                raise UsageError(f"{declared.name} has no extra {extra}", hint)
            seen.add(extra)
            yield from _expand(declared.extras[extra], declared, target, seen)


def _toolchain_requirements(target: Target) -> dict[str, tuple[str, ...]]:
    return outline(target, host_arch()).requirements


def _requirements_file(project: Project | None, settings: Settings) -> RequirementsFile:
    root = project.source.root if project else Path.cwd()
    if settings.requirements:
        # A path on the command line is often relative to where one stands.
        candidates = (root / settings.requirements, Path(settings.requirements))
        return read_requirements(next(filter(Path.is_file, candidates), candidates[0]))
    usual = (root / settings.lock_dir / "requirements.in", root / "requirements.in")
    path = next(filter(Path.is_file, usual), None) if project else None
    return read_requirements(path) if path else RequirementsFile()


def fingerprint(kind: Kind, project: Project, target: Target) -> dict[str, str]:
    """A short digest of each input of a lock. It needs no network and runs nothing."""
    settings = target.settings
    facts: dict[str, object] = {}
    if kind == "build":
        facts |= build_inputs(project, target).parts
        facts["backend"] = (project.backend, _scripts(project), settings.config_settings)
    elif declared := declared_statically(project):
        inputs = test_inputs(project, target, declared)
        facts |= {
            "dependencies" if name == declared.name else name: part
            for name, part in inputs.parts.items()
        }
        facts["constraints"] = inputs.constraints
    else:
        tables = read_pyproject(project.folder)
        facts["dependencies"] = (
            _scripts(project),
            project.dependencies,
            project.extras,
            _named_files(project, tables),
        )
        facts["test-extras"] = settings.test_extras
        of_toolchain = [each for part in _toolchain_requirements(target).values() for each in part]
        facts["test-requires"] = (sorted(settings.test_requires), of_toolchain)
        facts["test-groups"] = [list(project.group(name)) for name in settings.test_groups]
        facts["requirements.in"] = _requirements_file(project, settings)
    if settings.index:
        facts["index"] = ([name for name, _ in settings.index], settings.index_for)
    digests = {name: digest(value)[:8] for name, value in facts.items() if value}
    return {"glibc": target.platform.glibc} | digests


def _scripts(project: Project) -> list[str]:
    """The files that can compute requirements, if they speak of any."""
    files = [project.folder / "setup.py", project.folder / "setup.cfg"]
    module = project.backend.partition(":")[0].replace(".", "/")
    for folder in project.backend_path:
        files += [project.folder / folder / f"{module}{end}" for end in (".py", "/__init__.py")]
    return [text for text in map(_text, files) if "require" in text]


def _named_files(project: Project, tables: Mapping[str, object]) -> list[str]:
    """Lists of requirements that the build's own files point to."""
    tools = tables.get("tool")
    backends = (
        {k: v for k, v in tools.items() if k not in ("tfbuild", "cibuildwheel")}
        if isinstance(tools, dict)
        else {}
    )
    text = " ".join([*_scripts(project), repr(backends)])
    names = sorted(set(re.findall(r"\w[\w./-]*\.(?:txt|in)\b", text)))
    return [_text(project.folder / name) for name in names if "req" in name or "dep" in name]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
