"""The recipe for CPython: the same clean flags for each version, and no stray libraries."""

import ast
import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

from tfbuild.toolchain.python_files import compile_bytecode, sysconfig_data
from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop, drop_development_files, write

_DT_RPATH, _DT_RUNPATH = 15, 29
_OPTIMISATION = "-DNDEBUG -fwrapv -O3 -Wall"
_CLEAN_FLAGS = {
    "CC": "gcc -pthread",
    "CXX": "g++ -pthread",
    "LINKCC": "gcc -pthread",
    "LDSHARED": "gcc -pthread -shared",
    "BLDSHARED": "gcc -pthread -shared",
    "LDCXXSHARED": "g++ -pthread -shared",
    "AR": "ar",
    "OPT": _OPTIMISATION,
    "CFLAGS": _OPTIMISATION,
    "PY_CFLAGS": _OPTIMISATION,
    **dict.fromkeys(("BASECFLAGS", "CPPFLAGS", "LDFLAGS", "PY_CPPFLAGS", "PY_LDFLAGS"), ""),
    **dict.fromkeys(("CONFIGURE_CFLAGS", "CONFIGURE_CPPFLAGS", "CONFIGURE_LDFLAGS"), ""),
}


def python(folder: Path, version: str, path: str, emulate: str, native: Path | None = None) -> None:
    """`native` is the same Python for this machine, if this one has to start through `emulate`."""
    library = folder / f"lib/python{version}"
    drop(folder, *DOCUMENTATION, "compiler_compat", "*-conda*-linux-gnu", "sbin", "lib/python3.1")
    drop(folder, "bin/*", but="python")
    drop(folder, *(f"lib/lib{name}.*" for name in ("gomp", "atomic", "quadmath", "itm")))
    drop(library, "_sysconfigdata_*conda*", "*.orig", "config-*/*.a", "**/__pycache__")
    needed = {name for module in library.glob("lib-dynload/*.so") for name in _needed(module)}
    drop_development_files(folder, "python", needed)
    variables = _clean_flags(sysconfig_data(folder))
    if native and (library / "build-details.json").exists():
        _correct_build_details(library / "build-details.json", variables)
    interpreter = (folder / "bin/python3").resolve()
    for binary in (
        interpreter,
        *library.glob("lib-dynload/_ctypes.*"),
        *folder.glob("lib/libpython3*.so.1.0"),
    ):
        write(binary, binary.read_bytes(), 0o755)
        confine_rpath(binary)
    if native:
        interpreter.rename(folder / "bin/interpreter")
        write(interpreter, f'#!/bin/sh\nexec {emulate} "$0" {path}/bin/interpreter "$@"\n', 0o755)
    compile_bytecode(native or folder, library, f"{path}/lib/python{version}", "unchecked-hash")


def _dynamic_section(file: BinaryIO) -> Any:
    from elftools.elf.elffile import ELFFile  # slow to import, and most runs make no layer

    return ELFFile(file).get_section_by_name(".dynamic")


def _needed(path: Path) -> list[str]:
    with path.open("rb") as file:
        return [tag.needed for tag in _dynamic_section(file).iter_tags("DT_NEEDED")]


def confine_rpath(path: Path) -> None:
    """Turns DT_RPATH into DT_RUNPATH, which libraries loaded later do not inherit."""
    with path.open("r+b") as file:
        section = _dynamic_section(file)
        for number, (tag, _) in enumerate(struct.iter_unpack("<qQ", section.data())):
            if tag == _DT_RPATH:
                file.seek(section["sh_offset"] + 16 * number)
                file.write(struct.pack("<q", _DT_RUNPATH))


def _clean_flags(path: Path) -> dict[str, Any]:
    assignment = next(
        each for each in ast.parse(path.read_bytes()).body if isinstance(each, ast.Assign)
    )
    variables: dict[str, Any] = ast.literal_eval(assignment.value) | _CLEAN_FLAGS
    write(path, f"build_time_vars = {variables!r}\n")
    return variables


def _correct_build_details(path: Path, variables: dict[str, Any]) -> None:
    """A Python that was cross-compiled has those of the one that built it. maturin reads them."""
    details = json.loads(path.read_bytes())
    details["abi"]["flags"] = list(variables["ABIFLAGS"])
    details["suffixes"]["extensions"][0] = variables["EXT_SUFFIX"]
    write(path, json.dumps(details, indent=2))
