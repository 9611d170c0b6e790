"""The recipe that has a Python run on musl, and describe itself as one compiled for it."""

import re
import shutil
from pathlib import Path

from tfbuild.parts.musl import layout
from tfbuild.parts.musl.host_patchelf import patchelf
from tfbuild.toolchain.recipe_steps import drop, write
from tfbuild.util import process
from tfbuild.wheels.elf import read_elf

# Before this, a Python that is compiled for musl has -gnu in its suffix all the same.
_FIRST_WITH_MUSL_SUFFIX = (3, 11)
_LACKING_IN_MUSL = re.compile(
    r"#define (HAVE_(BACKTRACE|DLADDR1|EXECINFO_H|GETWD|LIBINTL_H|TMPNAM_R)) 1"
)
# `encodings` is the one module that every start reads from a file, even with -I and -S.
_SUFFIX_HOOK = """

def _take_modules_for_musl():
    import _frozen_importlib_external as external
    import _imp

    suffixes = [each.replace("linux-gnu", "linux-musl") for each in _imp.extension_suffixes()]
    external.EXTENSION_SUFFIXES[:] = suffixes
    _imp.extension_suffixes = suffixes.copy
    loaders = external._get_supported_file_loaders()
    sys.path_hooks[-1] = external.FileFinder.path_hook(*loaders)
    sys.path_importer_cache.clear()
    sys.implementation._multiarch = sys.implementation._multiarch.replace("-gnu", "-musl")


_take_modules_for_musl()
del _take_modules_for_musl
"""


def python(folder: Path, arch: str, path: str, original: Path, native: Path, tools: Path) -> None:
    """`native` is the same Python for this machine. `tools` has patchelf."""
    shutil.copytree(original, folder, symlinks=True, dirs_exist_ok=True)
    library = next(folder.glob("lib/python3.*/encodings")).parent
    drop(library, "lib-dynload/nis.*")  # it needs glibc's RPC
    interpreter = (folder / "bin/python3").resolve()
    if (folder / "bin/interpreter").exists():
        interpreter.unlink()
        interpreter.symlink_to(f"{layout.COMPAT}/start/{Path(path).name}")
        interpreter = folder / "bin/interpreter"
    _hide_glibc(interpreter)
    _relink(folder, path, interpreter, arch, tools)
    _describe_as_musl(folder, library)
    changed = [library / "encodings/__init__.py", *library.glob("_sysconfigdata_*.py")]
    command: list[str | Path] = [native / "bin/python3", "-BS", "-m", "compileall", "-qf"]
    command += ["--invalidation-mode=unchecked-hash", "-s", folder, "-p", path, *changed]
    process.output_of(command, env={"PYTHONHASHSEED": "0"})


def _hide_glibc(interpreter: Path) -> None:
    """platform.libc_ver searches the program for these names. musl's loader needs neither."""
    content = interpreter.read_bytes().replace(b"GLIBC_", b"MUSLC_")
    write(interpreter, content.replace(b"libc.so.6", b"libm.so.6"), 0o755)


def _relink(folder: Path, path: str, interpreter: Path, arch: str, tools: Path) -> None:
    """Names the Python's own libraries by their paths.

    By an rpath or a bare name, musl would also give them to a wheel that lacks its own.
    """
    pending = [interpreter, *folder.glob("lib/python3.*/lib-dynload/*.so")]
    seen = set(pending)
    while pending:
        file = pending.pop()
        elf = read_elf(file)
        assert elf is not None
        arguments = ["--remove-rpath"]
        for name in elf.needed:
            own = (folder / "lib" / name).resolve()
            if own.is_file():
                arguments += ["--replace-needed", name, f"{path}/lib/{name}"]
                pending += {own} - seen
                seen.add(own)
            elif name.startswith("ld-linux"):
                arguments += ["--replace-needed", name, layout.soname(arch)]
        patchelf(tools, *arguments, file)
        if any(symbol.name == "strerror_r" for symbol in elf.imports):
            _use_gnu_strerror(file, tools)
    # Each goes first, so that its functions win over musl's.
    for name in (layout.soname(arch), layout.COMPAT_LIBRARY, layout.FOREIGN_LIBRARY):
        patchelf(tools, "--add-needed", name, interpreter)
    loader = f"/lib/{layout.loader(arch)}"
    patchelf(tools, "--set-interpreter", loader, interpreter)


def _use_gnu_strerror(file: Path, tools: Path) -> None:
    """glibc's strerror_r returns the text, and musl's a number. Wheels must get musl's."""
    names = file.with_name("names")
    names.write_text("strerror_r __gnu_strerror_r\n")
    patchelf(tools, "--rename-dynamic-symbols", names, file)
    names.unlink()


def _describe_as_musl(folder: Path, library: Path) -> None:
    version = tuple(map(int, re.findall(r"\d+", library.name)))
    has_musl_suffix = version >= _FIRST_WITH_MUSL_SUFFIX
    old = "linux-gnu" if has_musl_suffix else "conda-linux-gnu"
    new = old.replace("gnu", "musl")
    drop(library, "__pycache__/_sysconfigdata_*")
    descriptions = ("_sysconfig*.*", "build-details.json", "config-*/Makefile")
    files = [file for pattern in descriptions for file in library.glob(pattern)]
    for file in (*files, *folder.glob("bin/python3.*-config")):
        write(file, file.read_text("utf-8").replace(old, new), file.stat().st_mode)
    for header in folder.glob("include/python3.*/pyconfig.h"):
        write(header, _LACKING_IN_MUSL.sub(r"/* #undef \1 */", header.read_text("utf-8")))
    if has_musl_suffix:
        for named in (*library.glob(f"*{old}*"), *library.glob(f"lib-dynload/*{old}*")):
            named.rename(named.with_name(named.name.replace(old, new)))
        start = library / "encodings/__init__.py"
        write(start, start.read_text("utf-8") + _SUFFIX_HOOK)
