"""Judging imports that fail for want of a package which the wheel does not depend on."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement

from tfbuild.errors import abbreviate
from tfbuild.wheels import importable, layout
from tfbuild.wheels.findings import Finding, error, warning
from tfbuild.wheels.wheel import Wheel, escape

CHECK = "import"
_FOR_DEVELOPERS = re.compile(r"""extra *== *["'](test\w*|dev\w*|docs?|lint|build|ci)["']""")


@dataclass(frozen=True)
class Lack:
    """One import that needed `package`. `failed` is its module, or the package above that did."""

    name: str
    package: str
    failed: str


def check_lacking(
    wheel: Wheel, lacks: Sequence[Lack], tried: Collection[str], build_requires: Collection[str]
) -> Iterator[Finding]:
    """A part that is plainly optional gets a warning. `tried` has all that was imported."""
    working = set(tried) - {lack.name for lack in lacks}
    groups: dict[tuple[bool, str], list[str]] = {}
    for lack in lacks:
        is_optional = _is_optional(wheel, lack, working, build_requires)
        name = lack.name if is_optional or ":" in lack.name else lack.failed
        groups.setdefault((is_optional, lack.package), []).append(name)
    for (is_optional, package), names in groups.items():
        message = f"{abbreviate(sorted(set(names)))} cannot be imported without {package}"
        message += ", which the wheel does not depend on"
        hint = f"add the distribution that has {package} to the project's dependencies"
        yield warning(CHECK, message) if is_optional else error(CHECK, message, hint)


def _is_optional(
    wheel: Wheel, lack: Lack, working: set[str], build_requires: Collection[str]
) -> bool:
    if layout.is_for_tests(lack.failed):
        return True
    # A private module for the package that depends on it, as ruamel.yaml.clib's is.
    if lack.failed.startswith("_") and wheel.name.distribution.startswith(f"{lack.package}-"):
        return True
    is_top_level = "." not in lack.failed or lack.failed in importable.top_level_packages(wheel)
    if is_top_level and not working:
        return False
    if _is_among(lack.package, _extras_for_users(wheel)):
        return not is_top_level or lack.failed != escape(wheel.name.distribution)
    if lack.failed not in wheel.modules:
        return lack.failed in importable.plugins(wheel)
    # cffi's modules are often a second backend, for PyPy.
    is_built_on = _is_among(lack.package, build_requires) and lack.package != "_cffi_backend"
    has_other_code = any(
        name in wheel.modules and not layout.is_for_tests(name) for name in working
    )
    return has_other_code and not is_built_on


def _extras_for_users(wheel: Wheel) -> list[str]:
    lines = (line for line in wheel.requirements if re.search(r";.*\bextra\b", line))
    return [line for line in lines if not _FOR_DEVELOPERS.search(line)]


def _is_among(package: str, requirements: Collection[str]) -> bool:
    """By a likeness of names, as in PyYAML for yaml, or cffi for _cffi_backend."""
    imported = package.lower().strip("_")
    for line in requirements:
        try:
            name = escape(Requirement(line).name)
        except InvalidRequirement:
            continue
        if imported in name or name in imported.split("_"):
            return True
    return False
