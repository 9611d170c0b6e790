"""Links the symbols that an old system's LIBRARY lacks into a small shared object.

    link_shim.py PREFIX LIBRARY OUTPUT SONAME REPORT SYMBOL...

PREFIX begins the names of the compiler's programs. The shim takes from the system all that the
system has, and may hold no variable of its own: that would be a second copy of the runtime's state.
If it cannot be made, REPORT gets the symbols to blame.
"""

from __future__ import annotations

import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_DEVTOOLSET = "/opt/devtoolset/lib"
_SECTION_HEADER = struct.Struct("<IIQ8xQQI20x")
_SYMBOL = struct.Struct("<IBBHQQ")
_SHT_SYMTAB, _SHT_INIT_ARRAY, _SHF_EXCLUDE = 2, 14, 1 << 31
_STB_LOCAL, _STB_GLOBAL, _VISIBILITY_BITS = 0, 1, 3
_MEMBER_HEADER_BYTES = 60
_STREAM_SETUP = "_ZSt21ios_base_library_initv"
# Those of every shared object, and the one whose constructor sets up the standard streams.
_HARMLESS_VARIABLES = re.compile(
    r"completed\.\d+|DW\.ref\..*|__dso_handle|__aarch64_have_lse_atomics|\(anonymous.*::streams"
)


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    offset: int
    size: int
    link: int


def _output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True, env={"PATH": "/opt/tools/bin"})


def _objects(archive: bytearray) -> Iterator[memoryview]:
    offset = len(b"!<arch>\n")
    while offset < len(archive):
        start = offset + _MEMBER_HEADER_BYTES
        end = start + int(archive[start - 12 : start - 2])
        if archive.startswith(b"\x7fELF", start):
            yield memoryview(archive)[start:end]
        offset = end + end % 2


def _edit_object(data: memoryview, system: set[str], wanted: set[str]) -> None:
    """Turns what the system has into imports, and what is wanted into exports.

    No tool does the first, and without it a member that is linked for one new function would also
    bring its own error categories or facets.
    """
    table, count = struct.unpack_from("<Q12xH", data, 40)
    headers = [table + number * _SECTION_HEADER.size for number in range(count)]
    sections = [_Section(*_SECTION_HEADER.unpack_from(data, at)) for at in headers]
    names = set()
    for symbols in (each for each in sections if each.kind == _SHT_SYMTAB):
        start, size = sections[symbols.link].offset, sections[symbols.link].size
        strings = bytes(data[start : start + size])
        for at in range(symbols.offset, symbols.offset + symbols.size, _SYMBOL.size):
            offset, info, other, section, value, size = _SYMBOL.unpack_from(data, at)
            name = strings[offset : strings.index(0, offset)].decode()
            if section == 0 or info >> 4 == _STB_LOCAL:
                continue
            names.add(name)
            if name in system and not other & _VISIBILITY_BITS:
                _SYMBOL.pack_into(data, at, offset, _STB_GLOBAL << 4 | info & 15, other, 0, 0, 0)
            elif name in wanted:
                visible = other & ~_VISIBILITY_BITS
                _SYMBOL.pack_into(data, at, offset, info, visible, section, value, size)
    # With no variables there is nothing to construct, and constructors would keep unused ones.
    for at, header in zip(headers, sections):
        if header.kind == _SHT_INIT_ARRAY and _STREAM_SETUP not in names:
            struct.pack_into("<Q", data, at + 8, header.flags | _SHF_EXCLUDE)


class _Linker:
    """Works in the current folder."""

    def __init__(self, prefix: str, library: str, soname: str, wanted: list[str]) -> None:
        self._prefix, self._soname = prefix, soname
        self._stub = f"{_DEVTOOLSET}/{library}"
        listed = _output_of(f"{prefix}readelf", "--dyn-syms", "--wide", self._stub)
        self._system = set(re.findall(r"(\S+)@@", listed))
        if library.startswith("libstdc++"):
            source = f"{_DEVTOOLSET}/libstdc++_nonshared.a"
        else:
            source = _output_of(f"{prefix}gcc", "-print-libgcc-file-name").strip()
        archive = bytearray(Path(source).read_bytes())
        for member in _objects(archive):
            _edit_object(member, self._system, set(wanted))
        Path("archive.a").write_bytes(archive)

    def problem(self, symbols: list[str]) -> str:
        """Links shim.so. Returns what is wrong with it, if anything."""
        # condition_variable::wait has a new version, but the old one does the same.
        new = [each for each in symbols if each not in self._system]
        exported = f"global: {'; '.join(new)};" if new else ""
        Path("exports.map").write_text(f"{{ {exported} local: *; }};")
        try:
            _output_of(
                *(f"{self._prefix}gcc", "-shared", "-o", "shim.so", f"-L{_DEVTOOLSET}"),
                f"-Wl,-soname,{self._soname},--version-script=exports.map",
                "-Wl,--gc-sections,-z,defs,-z,noexecstack",
                *(f"-Wl,--require-defined,{each}" for each in new),
                *("-Wl,--no-as-needed", self._stub, "-Wl,--as-needed", "archive.a"),
                *("-lm", "-pthread"),
            )
        except subprocess.CalledProcessError:
            return "the compiler's archive cannot supply it"
        variable = next(self._variables(), "")
        return f"it holds state that the whole process must share ({variable})" if variable else ""

    def _variables(self) -> Iterator[str]:
        listed = _output_of(f"{self._prefix}objdump", "--syms", "--demangle", "shim.so")
        row = r" \.t?(?:data|bss)\t0*[1-9a-f]\w* +(?:\.hidden )?(.*)"
        return (name for name in re.findall(row, listed) if not _HARMLESS_VARIABLES.fullmatch(name))


def main(prefix: str, library: str, output: str, soname: str, report: str, *wanted: str) -> None:
    os.chdir(tempfile.mkdtemp())
    linker = _Linker(prefix, library, soname, list(wanted))
    if problem := linker.problem(list(wanted)):
        reasons = ((symbol, linker.problem([symbol])) for symbol in wanted)
        Path(report).write_text("".join(f"{symbol} {why}\n" for symbol, why in reasons if why))
        sys.exit(f"cannot link {soname}: {problem}")
    _output_of(f"{prefix}strip", "--strip-unneeded", "shim.so")
    _output_of("/opt/tools/bin/patchelf", "--remove-rpath", "shim.so")
    os.makedirs(os.path.dirname(output), exist_ok=True)
    shutil.copy("shim.so", output)


if __name__ == "__main__":
    main(*sys.argv[1:])
