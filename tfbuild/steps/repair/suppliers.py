"""Other wheels whose libraries a wheel uses, and does not bundle."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.locks.declared import Declared
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.steps.action import SUPPLIERS
from tfbuild.steps.result import Incomplete, Suppliers
from tfbuild.steps.workspace.installed_wheels import InstalledWheels
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import provenance
from tfbuild.toolchain.provenance import WHEELS_FOLDER
from tfbuild.util import events
from tfbuild.util.trees import walk
from tfbuild.wheels import identity, layout
from tfbuild.wheels.bundle import Bundler
from tfbuild.wheels.component import Component
from tfbuild.wheels.findings import Finding, error, warning
from tfbuild.wheels.policy import is_driver

CHECK = "supplier"
_HEADERS = (".h", ".hpp", ".pxd")
_IMPORT = re.compile(rb"^(?:import|from) +(\w+)", re.MULTILINE)


def _named(target: Target) -> set[str]:
    return {canonicalize_name(name) for name in target.settings.supplied_by}


def with_named_suppliers(
    space: Workspace, declared: Declared, build: InstalledWheels
) -> list[InstalledWheels]:
    """The build requirements, then any `supplied-by` wheels that are not among them."""
    if _named(space.target) <= build.by_name.keys():
        return [build]
    if SUPPLIERS not in space.context.trees:
        raise Incomplete(Suppliers(declared))
    return [build, InstalledWheels(space.context.trees[SUPPLIERS], space.target)]


def supplied_by_wheels(target: Target, installed: Sequence[InstalledWheels]) -> dict[str, str]:
    """Each library of the `supplied-by` distributions, with its folder under site-packages."""
    found: dict[str, str] = {}
    for wheels in installed:
        for name in sorted(_named(target) & wheels.by_name.keys()):
            found |= wheels.by_name[name].library_folders
    return found


def supplied_by_toolchain(space: Workspace) -> dict[str, tuple[str, Component]]:
    """Each shared library that the toolchain took from a wheel, with its folder and that wheel."""
    found = {}
    for runtime in space.toolchain.runtimes:
        for origin in provenance.origins(space.folder_of(runtime.layer)):
            for file in origin.libraries:
                if file.startswith(f"{WHEELS_FOLDER}/") and ".so" in file:
                    folder, name = posixpath.split(file.removeprefix(f"{WHEELS_FOLDER}/"))
                    found[name] = (folder, origin.component)
    return found


def possible_versions(target: Target, build: InstalledWheels) -> dict[str, str]:
    """Before a build: each build requirement whose libraries it could link, with its version."""
    return {
        name: wheel.version
        for name, wheel in build.by_name.items()
        if wheel.offers_libraries or name in _named(target)
    }


def linked_versions(build: InstalledWheels, left_outside: Set[str]) -> dict[str, str]:
    """After it: each that has one of these libraries."""
    libraries = (library for library in sorted(left_outside) if not is_driver(library))
    wheels = (wheel for library in libraries for wheel, _ in build.named_like(library))
    return {wheel.name: wheel.version for wheel in wheels if wheel.offers_libraries}


def bound_linked(
    target: Target,
    tree: Path,
    declared: Declared,
    build: InstalledWheels,
    linked: Mapping[str, str],
) -> Iterator[Finding]:
    """Has the metadata allow only the releases of other wheels whose libraries it can load."""
    for name, version in sorted(linked.items()):
        always = _requirements_for(name, declared.dependencies, target)
        by_extra = {
            extra: found
            for extra, lines in declared.extras.items()
            if (found := _requirements_for(name, lines, target)) and _is_loose(found, version)
        }
        # One that another linked wheel brings has the version which that one asks for.
        is_brought = name in build.required_by([each for each in linked if each != name])
        is_indirect = name in build.required_by(declared.dependencies) and not is_brought
        is_loose = _is_loose(always, version) if always else is_indirect
        if not is_loose and (always or not by_extra):
            continue
        if CHECK in target.settings.waive:
            message = f"built against {name} {version}, but its metadata allows other versions"
            yield warning(CHECK, message)
            continue
        specifier = compatible_with(version)
        if is_loose:
            identity.narrow_dependency(tree, name, specifier)
        else:
            lines = [f'{name}{specifier}; extra == "{extra}"' for extra in by_extra]
            identity.add_dependencies(tree, lines)
        events.note(f"requires {name}{specifier}, as it links that one's libraries", target.id)


def _requirements_for(name: str, lines: Sequence[str], target: Target) -> list[Requirement]:
    return [
        requirement
        for requirement in applying(lines, target)
        if canonicalize_name(requirement.name) == name
    ]


def _is_loose(requirements: Sequence[Requirement], version: str) -> bool:
    together = SpecifierSet(",".join(str(requirement.specifier) for requirement in requirements))
    return allows_others(together, version) and not any(
        requirement.url for requirement in requirements
    )


def compatible_with(version: str) -> str:
    """A specifier for this release and its later fixes."""
    parsed = Version(version)
    if parsed.is_prerelease or parsed.epoch:
        return f"=={parsed.public}"
    release = (*parsed.release, 0, 0, 0)[: 3 if parsed.major else 4]
    return "~=" + ".".join(map(str, release))


def compiled_against(build: InstalledWheels) -> list[str]:
    """The build requirements that have headers or libraries."""
    return sorted(
        name
        for name, wheel in build.by_name.items()
        if wheel.offers_libraries or any(file.endswith(_HEADERS) for file in wheel.files)
    )


def allows_others(specifier: SpecifierSet, version: str) -> bool:
    """Later fixes of a release do not count: 2.9.* for 2.9.1, or 0.3.29.* for 0.3.29.0."""
    release = Version(version).release
    *start, last = (*release, 0, 0)[: 2 if release[0] else 3]
    neighbours = [(*start, last + 1), (*start[:-1], start[-1] + 1)]
    if last:
        neighbours.append((*start, last - 1, 999))
    elif start[-1]:
        neighbours.append((*start[:-1], start[-1] - 1, 999))
    return any(specifier.contains(".".join(map(str, neighbour))) for neighbour in neighbours)


def check_tested(built_against: Mapping[str, str], pins: Sequence[Pin]) -> Iterator[Finding]:
    for pin in pins:
        version = built_against.get(pin.name)
        if version and not pin.url and Version(pin.version) != Version(version):
            yield warning(
                CHECK,
                f"built against {pin.name} {version}, but tested with {pin.version}",
                "see that the dependencies and test requirements allow that version; "
                "then run `tfbuild lock`, if there are locks",
            )


def check_bundled(
    bundler: Bundler, tree: Path, build: InstalledWheels, declared: Declared
) -> Iterator[Finding]:
    """Bundled libraries of a wheel that users may also load."""
    found = (build.owner_of(each.file) for each in bundler.bundled.values())
    owners = {wheel.name: wheel for wheel in found if wheel}
    if not owners:
        return
    optional = build.required_by([each for extra in declared.extras.values() for each in extra])
    sources = (path.read_bytes() for path in _modules_in(tree))
    imported = {name.decode() for source in sources for name in _IMPORT.findall(source)}
    for name, wheel in sorted(owners.items()):
        if name in optional:
            yield warning(
                "library",
                f"bundled libraries of {name}, on which only an extra depends",
                f'if the modules that use them need that extra anyway, set supplied-by = "{name}"',
            )
        elif wheel.packages & imported:
            yield error(
                "library",
                f"bundled libraries of {name}, which the package also imports",
                f"two copies can crash; add {name} to the project's dependencies",
            )


def _modules_in(tree: Path) -> Iterator[Path]:
    names = (name for name in walk(tree) if name.endswith(".py"))
    return (tree / name for name in names if not layout.is_for_tests(name))
