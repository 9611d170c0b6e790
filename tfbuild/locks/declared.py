"""The dependencies that a package declares, as they hold for one target."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from email.message import Message
from pathlib import Path

from packaging.utils import canonicalize_name

from tfbuild.errors import Error, UsageError
from tfbuild.locks.markers import applying
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.settings.model import Settings
from tfbuild.wheels import sbom
from tfbuild.wheels.wheel import name_and_version, read_metadata, read_sbom, requirements_of

_MAX_MARKER_CHECKS = 10**6


@dataclass(frozen=True)
class Declared:
    """A package's dependencies and extras."""

    name: str
    dependencies: tuple[str, ...]
    extras: Mapping[str, tuple[str, ...]]
    # The versions, by name, of the wheels whose libraries it links. Its tests should get those.
    built_against: Mapping[str, str] = field(default_factory=dict)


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


def declared_by(wheel: Path, target: Target) -> Declared:
    """From a finished wheel."""
    declared = declared_in(read_metadata(wheel), target)
    return replace(declared, built_against=sbom.built_against(read_sbom(wheel)))


def declared_statically(project: Project) -> Declared | None:
    """From pyproject.toml; None if only the backend can tell."""
    if project.dependencies is None or project.extras is None:
        return None
    return Declared(project.name, project.dependencies, project.extras)


def require_suppliers_declared(settings: Settings, project: str, dependencies: Set[str]) -> None:
    """Refuses a `supplied-by` that is not among the wheel's dependencies."""
    for name in settings.supplied_by:
        if canonicalize_name(name) not in dependencies:
            raise UsageError(
                f"supplied-by names {name}, but {project} does not depend on it",
                "add it to the project's dependencies, at the version that the build uses",
            )
