"""Recipes for prefixes that need little more than trimming."""

from pathlib import Path

from tfbuild.platforms import Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipes.common import DOCUMENTATION, drop, drop_development_files, write

_EMULATE = f"""#!/bin/sh
# emulate ARGV0 PROGRAM [ARGUMENT...]
exec {paths.EMULATOR}/bin/qemu-execve-aarch64 -cpu "${{TFBUILD_EMULATED_CPU:-cortex-a53}}" -0 "$@"
"""


def tools(folder: Path) -> None:
    drop(folder, *DOCUMENTATION, "share/cmake-*/Help", "bin/*-config", but="pkg-config")
    drop_development_files(folder)
    for name, program in (("sh", "bash"), ("awk", "gawk")):
        if (folder / "bin" / program).exists() and not (folder / "bin" / name).exists():
            (folder / "bin" / name).symlink_to(program)


def gcc(folder: Path, platform: Platform) -> None:
    sysroot = f"{platform.triple}/sysroot/usr"
    drop(folder, *DOCUMENTATION, f"{sysroot}/lib64/locale", f"{sysroot}/lib64/gconv")
    drop(folder, f"{sysroot}/share", "libexec/gcc/*/*/cc1obj*", "lib/gcc/*/*/plugin")
    drop(folder, "include", "lib/libzstd.so", "lib/cmake", "lib/pkgconfig")


def emulator(folder: Path) -> None:
    drop(folder, "share", "*-conda-linux-gnu", "include")
    write(folder / "emulate", _EMULATE, 0o755)


def libraries(folder: Path) -> None:
    # conda's C++ runtime is newer than any tag allows, so it is neither linked nor loaded.
    drop(folder, *DOCUMENTATION, "lib/libstdc++.*", "lib/libgcc_s[._]*")


def patchelf_source(folder: Path) -> None:
    """Keeps the upstream source that patchelf's sdist carries."""
    (sdist,) = folder.iterdir()
    for name in ("src", "version"):
        (sdist / "src/patchelf-upstream" / name).rename(folder / name)
    drop(folder, sdist.name)
