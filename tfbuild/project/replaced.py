"""Keeping the text of a user's file that tfbuild is about to replace with its own."""

from collections.abc import Sequence
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.files import write_together
from tfbuild.util import events
from tfbuild.util.digests import sha256_of


def keep_copies(paths: Sequence[Path], home: Path) -> None:
    """In a folder of the project at `home` that neither git nor a build sees."""
    if not paths:
        return
    folder = home / ".tfbuild/replaced"
    copies = {folder / f"{path.name}.{sha256_of(path)[:8]}": path.read_bytes() for path in paths}
    write_together({folder / ".gitignore": b"*\n", **copies})
    names = abbreviate([path.name for path in paths])
    events.warn(f"{names} may hold text that tfbuild did not write; a copy is kept in {folder}")
