"""Which package each library of a layer came from, and under what licence."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from tfbuild.wheels.component import Component

WHEELS_FOLDER = "wheels"  # in a layer: where its PyPI packages are installed
_FILE = "provenance.json"


class Origin(msgspec.Struct):
    """A package, and the libraries that it brought."""

    component: Component
    libraries: list[str]  # relative to the layer

    @classmethod
    def from_files(cls, component: Component, files: Iterable[str]) -> "Origin":
        """Keeps the libraries among the package's files."""
        return cls(component, [file for file in files if _is_library(file)])


def origins(layer: Path) -> list[Origin]:
    """The packages of a finished layer."""
    return _origins(layer) if (layer / _FILE).exists() else []


@cache
def _origins(layer: Path) -> list[Origin]:
    return msgspec.json.decode((layer / _FILE).read_bytes(), type=list[Origin])


def origin_of(file: Path, layer: Path) -> Component | None:
    """The package that a library of the layer came from."""
    if not file.is_relative_to(layer):
        return None
    name = str(file.relative_to(layer))
    return next((each.component for each in origins(layer) if name in each.libraries), None)


def license_texts(files: Iterable[Path]) -> tuple[tuple[str, str], ...]:
    """Each file's name and text."""
    found = (path for path in sorted(files) if path.is_file() and not path.is_symlink())
    return tuple((path.name, path.read_text("utf-8", "replace")) for path in found)


def record(layer: Path, added: Iterable[Origin]) -> None:
    """Adds packages to a layer that is being made."""
    known = []
    if (layer / _FILE).exists():
        known = msgspec.json.decode((layer / _FILE).read_bytes(), type=list[Origin])
    (layer / _FILE).write_bytes(msgspec.json.encode([*known, *added]))


def _is_library(file: str) -> bool:
    name = os.path.basename(file)
    return name.endswith((".a", ".so")) or ".so." in name
