"""A step's warnings, kept beside its cached result. What it left undone is still undone."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from tfbuild.util import events

_FILE = "warnings.json"


def write(folder: Path, warnings: Sequence[str]) -> None:
    if warnings:
        (folder / _FILE).write_bytes(msgspec.json.encode(warnings))


def read(folder: Path) -> list[str]:
    file = folder / _FILE
    return msgspec.json.decode(file.read_bytes(), type=list[str]) if file.exists() else []


def repeat(folder: Path) -> None:
    for warning in read(folder):
        events.warn(warning)
