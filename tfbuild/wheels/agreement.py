"""The one check that looks at several wheels."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tfbuild.errors import abbreviate
from tfbuild.wheels.findings import Finding, error
from tfbuild.wheels.wheel import parse_name


def check_agreement(requirements: Mapping[Path, Sequence[str]]) -> Iterator[tuple[Path, Finding]]:
    """Resolvers read one wheel's dependencies and assume them for all of its release."""
    first: dict[tuple[str, str], Path] = {}
    for path, declared in requirements.items():
        name = parse_name(path.name)
        other = first.setdefault((name.distribution, name.version), path)
        if differing := set(map(normal_requirement, declared)) ^ set(
            map(normal_requirement, requirements[other])
        ):
            message = f"{other.name} and {path.name} differ in {abbreviate(sorted(differing))}"
            hint = "declare one list, with environment markers"
            if any("~=" in each for each in differing):
                hint += "; pin there each dependency whose libraries the wheels link"
            yield path, error("dependencies", message, hint)


def normal_requirement(text: str) -> str:
    try:
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError):
        return text
    requirement.name = canonicalize_name(requirement.name)
    return str(requirement)
