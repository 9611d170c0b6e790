"""The facts about an ELF file that decide whether it loads."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rich import filesize

from tfbuild.errors import Error

MAGIC = b"\x7fELF"
PYTHON_PREFIXES = ("Py", "_Py")
_MACHINES = {
    "EM_X86_64": "x86_64",
    "EM_AARCH64": "aarch64",
    "EM_386": "i686",
    "EM_ARM": "armv7l",
    "EM_PPC64": "ppc64le",
    "EM_S390": "s390x",
    "EM_RISCV": "riscv64",
}
_DT_NEEDED = 1
_DT_SONAME = 14
_DT_RPATH = 15
_DT_RUNPATH = 29
_DT_FLAGS_1 = 0x6FFFFFFB
_DF_1_PIE = 0x08000000
_STB_LOCAL = 0
_STB_GLOBAL = 1
_STB_WEAK = 2
# Several times what the largest GPU libraries have.
_MAX_TABLE_BYTES = 100 * 10**6
_MAX_SYMBOLS = 2 * 10**6
_MAX_SECTIONS = 10_000
_MAX_SEGMENTS = 200
_MALFORMED = (struct.error, ValueError, OverflowError, AssertionError, LookupError, RecursionError)


class BadElf(Error):
    """A file begins as ELF, and cannot be read as that."""


class Import(NamedTuple):
    """An undefined symbol."""

    name: str
    version: str
    library: str  # that the version is expected in

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


@dataclass(frozen=True)
class Elf:
    """What a program or shared object needs, offers and asks of the loader."""

    arch: str
    needed: tuple[str, ...]
    soname: str
    rpath: tuple[str, ...]
    inherits_rpath: bool  # DT_RPATH serves a file's dependencies too; DT_RUNPATH does not
    versions: tuple[tuple[str, str], ...]  # (library, version)
    imports: tuple[Import, ...]  # weak ones are left out
    exports: frozenset[str]
    is_program: bool
    executable_stack: bool
    alignment: int
    x86_level: int
    sections: dict[str, tuple[int, int]]  # name -> (offset, size)
    end: int  # of all that its headers describe
    is_opaque: bool  # dynamic, but without the section headers that lead to its tables
    weak_exports: frozenset[str] = frozenset()  # of `exports`; such as inline functions

    @property
    def python_imports(self) -> list[str]:
        return [symbol.name for symbol in self.imports if symbol.name.startswith(PYTHON_PREFIXES)]

    @property
    def has_symbols_to_strip(self) -> bool:
        return any(name == ".symtab" or name.startswith(".debug_") for name in self.sections)


def read_elf(path: Path) -> Elf | None:
    """None for anything but a program or shared object for a CPU."""
    # A tenth of a second, which a run that reads no ELF file should not pay.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        if file.read(4) != MAGIC:
            return None
        try:
            parsed = ELFFile(file)
            if parsed["e_type"] in ("ET_DYN", "ET_EXEC") and parsed["e_machine"] in _MACHINES:
                return _Reader(parsed, path.stat().st_size).read()
        except (ELFError, *_MALFORMED, OSError, AttributeError, TypeError) as error:
            raise BadElf(f"{path.name} is a damaged ELF file: {error}") from None
    return None


def is_for_other_cpu(path: Path, arch: str) -> bool:
    """Going by an ELF file's header alone. False for any other file."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with path.open("rb") as file:
            return _MACHINES.get(ELFFile(file)["e_machine"]) != arch
    except (ELFError, *_MALFORMED, OSError):
        return False


class _Reader:
    """pyelftools finds the tables. The long ones are unpacked here, as it is slow at that."""

    def __init__(self, parsed: Any, size: int) -> None:
        self._parsed = parsed
        self._size = size
        self._order = "<" if parsed.little_endian else ">"
        if parsed.num_sections() > _MAX_SECTIONS or parsed.num_segments() > _MAX_SEGMENTS:
            limits = f"{_MAX_SECTIONS:,} sections or {_MAX_SEGMENTS} segments"
            raise ValueError(f"it has over the limit of {limits}")
        self._name_bytes = 0
        self._all = list(parsed.iter_sections())
        self._sections = {section["sh_type"]: section for section in self._all}

    def read(self) -> Elf:
        segments = [segment.header for segment in self._parsed.iter_segments()]
        if any(
            segment.p_offset + segment.p_filesz > self._size
            for segment in segments
            if segment.p_filesz
        ):
            raise ValueError("it is cut short")
        arch = _MACHINES[self._parsed["e_machine"]]
        stack = [segment.p_flags & 1 for segment in segments if segment.p_type == "PT_GNU_STACK"]
        tags = self._dynamic_tags()
        rpath = tags.get(_DT_RUNPATH) or tags.get(_DT_RPATH) or [""]
        versions = dict(self._needed_versions())
        imports, exports, weak_exports = self._symbols(versions)
        return Elf(
            arch=arch,
            needed=tuple(tags.get(_DT_NEEDED, ())),
            soname=tags.get(_DT_SONAME, [""])[0],
            rpath=tuple(rpath[0].split(":")) if rpath[0] else (),
            inherits_rpath=_DT_RUNPATH not in tags,
            versions=tuple(versions.values()),
            imports=imports,
            exports=exports,
            is_program=self._parsed["e_type"] == "ET_EXEC"
            or (
                any(segment.p_type == "PT_INTERP" for segment in segments)
                and _DT_SONAME not in tags
            )
            or self._is_position_independent_program(),
            executable_stack=bool(stack[0]) if stack else arch == "x86_64",
            alignment=min(
                map(_alignment, (s for s in segments if s.p_type == "PT_LOAD")), default=0
            ),
            x86_level=self._x86_level(),
            sections={
                each.name: (each["sh_offset"], each["sh_size"])
                for each in self._all
                if each.name and each["sh_type"] != "SHT_NOBITS"
            },
            end=self._end(segments),
            is_opaque=not self._all and any(segment.p_type == "PT_DYNAMIC" for segment in segments),
            weak_exports=weak_exports,
        )

    def _end(self, segments: list[Any]) -> int:
        header = self._parsed.header
        stored = (each for each in self._all if each["sh_type"] not in ("SHT_NOBITS", "SHT_NULL"))
        ends = [
            header.e_phoff + len(segments) * header.e_phentsize,
            header.e_shoff + len(self._all) * header.e_shentsize,
            *(segment.p_offset + segment.p_filesz for segment in segments if segment.p_filesz),
            *(each["sh_offset"] + each["sh_size"] for each in stored),
        ]
        return int(min(max(ends), self._size))

    def _data(self, section: Any) -> bytes:
        if section["sh_offset"] + section["sh_size"] > self._size:
            raise ValueError(f"section {section.name} is cut short")
        if section["sh_size"] > _MAX_TABLE_BYTES:
            limit = filesize.decimal(_MAX_TABLE_BYTES)
            raise ValueError(f"{section.name} is over the limit of {limit}")
        self._parsed.stream.seek(section["sh_offset"])
        return bytes(self._parsed.stream.read(section["sh_size"]))

    def _rows(self, kind: str, wide: str, narrow: str) -> tuple[Iterator[Any], bytes]:
        """A table's rows, and the strings that it points into."""
        section = self._sections.get(kind)
        if section is None:
            return iter(()), b""
        layout = self._order + (wide if self._parsed.elfclass == 64 else narrow)
        strings = self._data(self._all[section["sh_link"]])
        return struct.iter_unpack(layout, self._data(section)), strings

    def _dynamic_tags(self) -> dict[int, list[str]]:
        rows, strings = self._rows("SHT_DYNAMIC", "qQ", "iI")
        tags: dict[int, list[str]] = {}
        for tag, value in rows:
            if tag == 0:
                break
            if tag in (_DT_NEEDED, _DT_SONAME, _DT_RPATH, _DT_RUNPATH):
                tags.setdefault(tag, []).append(self._string(strings, value))
        return tags

    def _is_position_independent_program(self) -> bool:
        """A static one has no other sign."""
        rows, _ = self._rows("SHT_DYNAMIC", "qQ", "iI")
        return any(tag == _DT_FLAGS_1 and value & _DF_1_PIE for tag, value in rows)

    def _needed_versions(self) -> Iterator[tuple[int, tuple[str, str]]]:
        if section := self._sections.get("SHT_GNU_verneed"):
            rows = ((each, library) for library, group in section.iter_versions() for each in group)
            # A damaged count would otherwise go round and round.
            for version, library in islice(rows, len(self._data(section)) // 16):
                yield version["vna_other"], (library.name, version.name)

    def _symbols(
        self, versions: dict[int, tuple[str, str]]
    ) -> tuple[tuple[Import, ...], frozenset[str], frozenset[str]]:
        rows, strings = self._rows("SHT_DYNSYM", "IBxH16x", "I8xBxH")
        indices = [index & 0x7FFF for (index,) in self._rows("SHT_GNU_versym", "H", "H")[0]]
        imports = []
        exports = set()
        weak_exports = set()
        for number, (offset, info, section) in enumerate(rows):
            if number > _MAX_SYMBOLS:
                raise ValueError(f"it has over the limit of {_MAX_SYMBOLS:,} dynamic symbols")
            if info >> 4 == _STB_LOCAL:
                continue
            if section:
                exports.add(name := self._string(strings, offset))
                if info >> 4 != _STB_GLOBAL:
                    weak_exports.add(name)
            elif info >> 4 != _STB_WEAK:
                library, version = versions.get(indices[number] if indices else 0, ("", ""))
                imports.append(Import(self._string(strings, offset), version, library))
        return tuple(imports), frozenset(exports), frozenset(weak_exports)

    def _string(self, table: bytes, offset: int) -> str:
        end = table.index(0, offset)
        self._name_bytes += end - offset  # names can overlap, so the table's size is no bound
        if self._name_bytes > 2 * _MAX_TABLE_BYTES:
            limit = filesize.decimal(2 * _MAX_TABLE_BYTES)
            raise ValueError(f"its names are over the limit of {limit}")
        return table[offset:end].decode(errors="replace")

    def _x86_level(self) -> int:
        notes = (each for each in self._all if each.name == ".note.gnu.property")
        isa_needed = struct.pack("<II", 0xC0008002, 4)
        for data in map(self._data, notes):
            if (found := data.find(isa_needed)) >= 0:
                return int.from_bytes(data[found + 8 : found + 12], "little").bit_length()
        return 0


def _alignment(segment: Any) -> int:
    """The largest page size with which a segment can be mapped."""
    skew = abs(segment.p_vaddr - segment.p_offset)
    if skew == 0:
        return int(segment.p_align)
    lowest_bit = skew & -skew
    return int(min(segment.p_align, lowest_bit))
