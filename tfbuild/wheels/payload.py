"""Data appended to an ELF file, as one-file programs carry. They find it by its offset."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.wheels.elf import Elf

_MOST_PADDING = 1 << 16


@dataclass(frozen=True)
class Payload:
    """Where the appended data begins, and its hash."""

    offset: int
    sha256: str


def find(path: Path, elf: Elf) -> Payload | None:
    """None if only padding follows what the ELF headers describe."""
    with path.open("rb") as file:
        file.seek(elf.end)
        start = file.read(_MOST_PADDING + 1)
    if len(start) <= _MOST_PADDING and not start.strip(b"\0"):
        return None
    return _from(path, elf.end)


def require_unmoved(path: Path, member: str, payload: Payload) -> None:
    """Refuses a file whose appended data is no longer where it was."""
    if _from(path, payload.offset) != payload:
        raise Error(
            f"{member} has data appended to it, which patchelf would move or strip when it leads "
            "the file to its bundled libraries",
            "link those libraries statically, or keep the data in a file or section of its own",
        )


def _from(path: Path, offset: int) -> Payload:
    with path.open("rb") as file:
        file.seek(offset)
        return Payload(offset, hashlib.file_digest(file, "sha256").hexdigest())
