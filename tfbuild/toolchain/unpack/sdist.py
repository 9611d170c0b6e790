"""Unpacking an sdist into a layer."""

from pathlib import Path

from tfbuild.archives import extract


def unpack(archive: Path, folder: Path) -> None:
    """The sdist keeps its own top folder."""
    extract(archive, folder)
