"""The recipe for GCC."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop


def gcc(folder: Path, triple: str) -> None:
    """Trims what no C or C++ build needs, and the libraries that GCC itself uses."""
    sysroot = f"{triple}/sysroot/usr"
    drop(folder, *DOCUMENTATION, f"{sysroot}/lib64/locale", f"{sysroot}/lib64/gconv")
    drop(folder, f"{sysroot}/share", "libexec/gcc/*/*/cc1obj*", "lib/gcc/*/*/plugin")
    drop(folder, "include", "lib/libzstd.so", "lib/cmake", "lib/pkgconfig")
