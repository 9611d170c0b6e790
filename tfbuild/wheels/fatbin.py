"""Which GPU architectures a binary holds code for, read from its CUDA fat binaries."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tfbuild.wheels.elf import Elf

_MAGIC = 0xBA55ED50
_CONTAINER = struct.Struct("<I2xHQ")  # magic, header size, size of the entries
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")  # kind, header size, payload size, architecture, flags
_PADDING_BLOCK = 1 << 14
_KINDS = {1: "compute", 2: "sm"}
_SUFFIX_FLAGS = {1 << 20: "a", 1 << 21: "f"}


def architectures(path: Path, elf: Elf) -> set[str]:
    """`sm_90` for machine code and `compute_90` for PTX."""
    offset, size = elf.sections.get(".nv_fatbin", (0, 0))
    with path.open("rb") as file:
        return set(scan(file, offset, min(offset + size, path.stat().st_size)))


def scan(file: BinaryIO, position: int, end: int) -> Iterator[str]:
    """The architecture of each entry between two offsets. Damage is passed over."""
    while position + _CONTAINER.size <= end:
        file.seek(position)
        magic, header, size = _CONTAINER.unpack(file.read(_CONTAINER.size))
        if magic != _MAGIC or header < _CONTAINER.size:
            position = _after_padding(file, position + 8)
            continue
        yield from _entries(file, position + header, min(position + header + size, end))
        position += header + size


def _after_padding(file: BinaryIO, position: int) -> int:
    """The next place worth a look, in steps of 8 bytes."""
    file.seek(position)
    block = file.read(_PADDING_BLOCK)
    found = block.find(_MAGIC.to_bytes(4, "little"))
    return position + (_PADDING_BLOCK if found < 0 else found - found % 8)


def _entries(file: BinaryIO, position: int, end: int) -> Iterator[str]:
    while position + _ENTRY.size <= end:
        file.seek(position)
        kind, header, size, number, flags = _ENTRY.unpack(file.read(_ENTRY.size))
        if header < _ENTRY.size:
            return
        if kind in _KINDS:
            suffix = "".join(letter for bit, letter in _SUFFIX_FLAGS.items() if flags & bit)
            yield f"{_KINDS[kind]}_{number}{suffix}"
        position += header + size
