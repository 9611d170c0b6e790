"""The recipe for proot. It is compiled on the host, as no root can be entered without it."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tfbuild.toolchain.recipe_steps import drop, write
from tfbuild.toolchain.unpack.debian import DEBIAN_FOLDER
from tfbuild.util import process

_FOLDERS = ("cli", "execve", "path", "ptrace", "syscall", "tracee", "extension", "tfbuild")
_NOT_PROOT = ("care", "python")  # another program, and an extension that needs SWIG
_LOADER_ADDRESSES = {"x86_64": "0x600000000000", "aarch64": "0x2000000000"}  # as in its arch.h
_FLAGS = ("-O2", "-w", "-D_FILE_OFFSET_BITS=64", "-D_GNU_SOURCE", "-I.", "-I../../usr/include")
# It is told where its loader is, and so needs no copy of it inside.
_NO_LOADER = ("-Wl,--defsym=_binary_loader_elf_start=0", "-Wl,--defsym=_binary_loader_elf_end=0")


def proot(folder: Path, arch: str, extension: dict[str, str], realpath: str, gcc: Path) -> None:
    """Static, so that a root's variables cannot lead it to other libraries."""
    source = next(folder.glob(f"{DEBIAN_FOLDER}/proot-*/src"))
    write(source / "build.h", "#define HAVE_PROCESS_VM\n#define HAVE_SECCOMP_FILTER\n")
    for name, text in extension.items():
        write(source / "tfbuild" / name, text)

    def compile_with(*arguments: str | Path) -> None:
        compiler = gcc / f"bin/{arch}-conda-linux-gnu-gcc"
        process.output_of([compiler, *_FLAGS, *arguments], env={"TMPDIR": str(source)}, cwd=source)

    def object_of(file: Path) -> Path:
        compile_with("-c", file, "-o", file.with_suffix(".o"))
        return file.with_suffix(".o")

    files = [
        file.relative_to(source) for name in _FOLDERS for file in source.glob(f"{name}/**/*.c")
    ]
    wanted = [file for file in files if not any(word in str(file) for word in _NOT_PROOT)]
    with ThreadPoolExecutor(4) as pool:
        objects = list(pool.map(object_of, sorted(wanted)))
    wrapped = sorted(set(re.findall(r"__wrap_([a-z_]+)", "".join(extension.values()))))
    talloc = next(folder.glob(f"{DEBIAN_FOLDER}/usr/lib/*/libtalloc.a"))
    linking = [
        "-static",
        "-s",
        "-pthread",
        *_NO_LOADER,
        *(f"-Wl,--wrap={name}" for name in wrapped),
    ]
    compile_with(*objects, talloc, *linking, "-o", folder / "proot")
    loader = ["loader/loader.c", "loader/assembly.S", "-fPIC", "-ffreestanding", "-static"]
    loader += ["-s", "-nostdlib", "-no-pie", "-fno-stack-protector"]
    loader.append(f"-Wl,--build-id=none,-Ttext={_LOADER_ADDRESSES[arch]},-z,noexecstack")
    compile_with(*loader, "-o", folder / "loader")
    write(source / "probe.c", "int main(void) { return 0; }\n")
    compile_with("probe.c", "-static", "-s", "-o", folder / "probe")
    write(source / "realpath.c", realpath)
    compile_with("realpath.c", "-shared", "-fPIC", "-s", "-ldl", "-o", folder / "realpath.so")
    (source.parent / "COPYING").rename(folder / "COPYING")
    drop(folder, DEBIAN_FOLDER)
