"""The wheels that are installed for a build, as a source of shared libraries."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.locks.markers import applying
from tfbuild.plan import Target
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths, provenance
from tfbuild.util.records import parse_record
from tfbuild.wheels.bundle import read_if_sound
from tfbuild.wheels.component import Component
from tfbuild.wheels.licenses import is_license

_LINKABLE = re.compile(r"lib[\w+-]+(\.\d+)*\.so[.\d]*")


@dataclass(frozen=True)
class InstalledWheel:
    """One distribution in a site-packages folder."""

    info: Path  # its .dist-info

    @property
    def name(self) -> str:
        return canonicalize_name(self.info.name.partition("-")[0])

    @property
    def version(self) -> str:
        return Distribution.at(self.info).version

    @cached_property
    def files(self) -> list[str]:
        """Relative to site-packages."""
        return [name for name, _, _ in parse_record((self.info / "RECORD").read_bytes())]

    @cached_property
    def library_files(self) -> list[str]:
        return [file for file in self.files if ".so" in file]

    @property
    def offers_libraries(self) -> bool:
        """Whether it has any that others may link. What repair has bundled is private."""
        files = (file for file in self.library_files if ".libs/" not in file)
        return any(_LINKABLE.fullmatch(posixpath.basename(file)) for file in files)

    @property
    def packages(self) -> set[str]:
        return {file.partition("/")[0] for file in self.files if file.endswith("/__init__.py")}

    @property
    def library_folders(self) -> dict[str, str]:
        """By file name."""
        return {
            posixpath.basename(file): posixpath.dirname(file) or "." for file in self.library_files
        }

    @property
    def component(self) -> Component:
        installed = Distribution.at(self.info)
        files = (
            path
            for path in self.info.rglob("*")
            if is_license(path) or path.is_relative_to(self.info / "licenses")
        )
        expression = installed.metadata.get_all("License-Expression", [""])[0]
        purl = f"pkg:pypi/{self.name}@{installed.version}"
        texts = provenance.license_texts(files)
        return Component(self.name, installed.version, purl, "", expression, texts)


class InstalledWheels:
    """A prefix of requirements."""

    def __init__(self, prefix: Path, target: Target) -> None:
        self._site = prefix / target.python.site_packages
        self._target = target
        self._read = cache(read_if_sound)

    @cached_property
    def by_name(self) -> dict[str, InstalledWheel]:
        records = sorted(self._site.glob("*.dist-info/RECORD"))
        return {
            wheel.name: wheel for wheel in (InstalledWheel(record.parent) for record in records)
        }

    def owner_of(self, file: Path) -> InstalledWheel | None:
        """The wheel that installed a shared library, given its place on this machine."""
        name = posixpath.relpath(file, self._site)
        return next((each for each in self.by_name.values() if name in each.library_files), None)

    def named_like(self, soname: str) -> Iterator[tuple[InstalledWheel, str]]:
        """The files that may be this library. A wheel holds no links, so some lack the version."""
        for wheel in self.by_name.values():
            for file in wheel.library_files:
                name = posixpath.basename(file)
                if name.partition(".so")[0] == soname.partition(".so")[0]:
                    yield wheel, file

    def exports_through(self, soname: str) -> Iterator[frozenset[str]]:
        """The symbols of one of these libraries, then of each that it loads."""
        seen = {soname}
        pending = deque([soname])
        while pending:
            for _, file in self.named_like(pending.popleft()):
                if elf := self._read(self._site / file):
                    yield elf.exports
                    pending += [name for name in elf.needed if name not in seen]
                    seen.update(elf.needed)

    def required_by(self, requirements: Sequence[str]) -> set[str]:
        """The names of these requirements and of all that they bring, as far as is installed."""
        seen: set[tuple[str, str]] = set()
        pending: list[Requirement] = list(applying(requirements, self._target))
        while pending:
            requirement = pending.pop()
            name = canonicalize_name(requirement.name)
            for extra in ("", *requirement.extras):
                if name in self.by_name and (name, extra) not in seen:
                    seen.add((name, extra))
                    requires = Distribution.at(self.by_name[name].info).requires or ()
                    pending += applying(requires, self._target, extra)
        return {name for name, _ in seen}


def target_requirements(space: Workspace) -> str:
    """The prefix whose wheels are for the target. In a cross build, the venv's are not."""
    is_apart = paths.TARGET_REQUIREMENTS in space.root.mounts
    return paths.TARGET_REQUIREMENTS if is_apart else paths.REQUIREMENTS


def build_wheels(space: Workspace) -> InstalledWheels:
    """The build requirements, as they are for the target."""
    return InstalledWheels(space.root.mounts[target_requirements(space)].host, space.target)
