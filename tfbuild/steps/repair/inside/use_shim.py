"""Finishes what patchelf cannot, for a file that needs a shim.

    use_shim.py FILE SHIM LIBRARY VERSION...

The file stops asking LIBRARY for these versions, and looks in SHIM last. Both of tfbuild's
architectures are 64-bit and little-endian.
"""

from __future__ import annotations

import struct
import sys
from typing import NamedTuple

_SHT_DYNAMIC = 6
_SHT_VERNEED = 0x6FFFFFFE
_SHT_VERSYM = 0x6FFFFFFF
_DT_NEEDED = 1
_DT_VERNEEDNUM = 0x6FFFFFFF
_UNVERSIONED = 1
_HIDDEN_BIT = 0x8000
_SECTION_HEADER = struct.Struct("<4xI16xQQII16x")
_SH_INFO_OFFSET = 44
_DYNAMIC = struct.Struct("<qQ")
_VERNEED = struct.Struct("<HHIII")
_VERNAUX = struct.Struct("<IHHII")


class _Section(NamedTuple):
    header: int  # its offset
    kind: int
    offset: int
    size: int
    link: int
    info: int


class _Version(NamedTuple):
    hash: int
    flags: int
    number: int
    name: int  # an offset among the strings


class _File:
    def __init__(self, data: bytearray) -> None:
        self._data = data
        start, count = struct.unpack_from("<Q12xH", data, 40)
        headers = (start + number * _SECTION_HEADER.size for number in range(count))
        sections = [_Section(at, *_SECTION_HEADER.unpack_from(data, at)) for at in headers]
        self._sections = {section.kind: section for section in sections}
        self._strings = sections[self._sections[_SHT_DYNAMIC].link].offset

    def move_needed_last(self, library: str) -> None:
        entries = self._dynamic_entries(_DT_NEEDED)
        names = sorted(entries.values(), key=lambda name: self._string(name) == library)
        for offset, name in zip(entries, names):
            _DYNAMIC.pack_into(self._data, offset, _DT_NEEDED, name)

    def drop_versions(self, library: str, unwanted: list[str]) -> None:
        needs = {}
        dropped = set()
        for file, versions in self._read_needs().items():
            if self._string(file) == library:
                dropped |= {
                    version.number for version in versions if self._string(version.name) in unwanted
                }
            # The loader cannot read an entry that has no versions.
            if kept := [version for version in versions if version.number not in dropped]:
                needs[file] = kept
        self._write_needs(needs)
        table = self._sections[_SHT_VERSYM]
        for offset in range(table.offset, table.offset + table.size, 2):
            if struct.unpack_from("<H", self._data, offset)[0] & ~_HIDDEN_BIT in dropped:
                struct.pack_into("<H", self._data, offset, _UNVERSIONED)

    def _read_needs(self) -> dict[int, list[_Version]]:
        section = self._sections[_SHT_VERNEED]
        needs: dict[int, list[_Version]] = {}
        offset = section.offset
        for _ in range(section.info):
            _, count, file, first, next_need = _VERNEED.unpack_from(self._data, offset)
            at = offset + first
            for _ in range(count):
                *fields, next_version = _VERNAUX.unpack_from(self._data, at)
                needs.setdefault(file, []).append(_Version(*fields))
                at += next_version
            offset += next_need
        return needs

    def _write_needs(self, needs: dict[int, list[_Version]]) -> None:
        if not needs:
            sys.exit("the file would be left with an empty table of versions")
        table = b""
        for number, (file, versions) in enumerate(needs.items(), 1):
            size = _VERNEED.size + len(versions) * _VERNAUX.size
            next_need = size if number < len(needs) else 0
            table += _VERNEED.pack(1, len(versions), file, _VERNEED.size, next_need)
            for version in versions[:-1]:
                table += _VERNAUX.pack(*version, _VERNAUX.size)
            table += _VERNAUX.pack(*versions[-1], 0)
        section = self._sections[_SHT_VERNEED]
        self._data[section.offset : section.offset + section.size] = table.ljust(
            section.size, b"\0"
        )
        struct.pack_into("<I", self._data, section.header + _SH_INFO_OFFSET, len(needs))
        for offset in self._dynamic_entries(_DT_VERNEEDNUM):
            _DYNAMIC.pack_into(self._data, offset, _DT_VERNEEDNUM, len(needs))

    def _dynamic_entries(self, wanted: int) -> dict[int, int]:
        """The value of each, by its offset."""
        section = self._sections[_SHT_DYNAMIC]
        found = {}
        for offset in range(section.offset, section.offset + section.size, _DYNAMIC.size):
            tag, value = _DYNAMIC.unpack_from(self._data, offset)
            if tag == 0:
                break
            if tag == wanted:
                found[offset] = value
        return found

    def _string(self, offset: int) -> str:
        start = self._strings + offset
        return self._data[start : self._data.index(0, start)].decode(errors="replace")


def main(path: str, shim: str, library: str, *versions: str) -> None:
    with open(path, "rb") as source:
        data = bytearray(source.read())
    file = _File(data)
    file.move_needed_last(shim)
    if versions:
        file.drop_versions(library, list(versions))
    with open(path, "wb") as output:
        output.write(data)


if __name__ == "__main__":
    main(*sys.argv[1:])
