"""The recipe for CPython: the same clean flags for each version, and no stray libraries."""

import ast
from pathlib import Path

from tfbuild import process
from tfbuild.platforms import Python
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipes.common import DOCUMENTATION, drop, drop_development_files, write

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
_RARELY_IMPORTED = r"/(tests?|idlelib|lib2to3|turtledemo|tkinter|pydoc_data)/"


def python(folder: Path, version: Python, path: str, native: Path | None = None) -> None:
    """`native` is the same Python for this machine, if this one needs the emulator."""
    from tfbuild.wheels.elf import confine_rpath, read_elf

    library = folder / f"lib/python{version.name}"
    drop(folder, *DOCUMENTATION, "compiler_compat", "*-conda*-linux-gnu", "sbin", "lib/python3.1")
    drop(folder, "bin/*", but="python")
    drop(folder, *(f"lib/lib{name}.*" for name in ("gomp", "atomic", "quadmath", "itm")))
    drop(library, "_sysconfigdata_*conda*", "*.orig", "config-*/*.a", "**/__pycache__")
    modules = filter(None, map(read_elf, library.glob("lib-dynload/*.so")))
    drop_development_files(folder, "python", {name for elf in modules for name in elf.needed})
    _clean_flags(sysconfig_data(folder, version))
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
        script = f'#!/bin/sh\nexec {paths.EMULATOR}/emulate "$0" {path}/bin/interpreter "$@"\n'
        write(interpreter, script, 0o755)
    compile_bytecode(
        native or folder, library, f"{path}/lib/python{version.name}", "unchecked-hash"
    )


def sysconfig_data(folder: Path, version: Python) -> Path:
    return next(folder.glob(f"lib/python{version.name}/_sysconfigdata_*_linux_*-linux-gnu.py"))


def compile_bytecode(python: Path, folder: Path, shown_as: str, invalidation: str) -> None:
    """Layers are read-only, so what is not compiled now is compiled at every import."""
    options = [
        "-qq",
        "-j0",
        f"--invalidation-mode={invalidation}",
        "-s",
        str(folder),
        "-p",
        shown_as,
    ]
    # The pattern must not match the host's part of the path.
    skipped = f"^.{{{len(str(folder))}}}.*{_RARELY_IMPORTED}"
    command = [python / "bin/python3", "-BS", "-m", "compileall", *options, "-x", skipped, folder]
    # Packages ship templates and samples that do not compile; that is no fault.
    process.run(command, env={"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}, cwd=python)  # type: ignore[arg-type]


def _clean_flags(path: Path) -> None:
    assignment = next(
        each for each in ast.parse(path.read_bytes()).body if isinstance(each, ast.Assign)
    )
    variables = ast.literal_eval(assignment.value) | _CLEAN_FLAGS
    write(path, f"build_time_vars = {variables!r}\n")
