"""Recipes for the bare musl system, and its /etc."""

import shutil
from pathlib import Path

from tfbuild.parts.musl import layout
from tfbuild.toolchain.recipe_steps import drop, write
from tfbuild.toolchain.unpack.debian import DEBIAN_FOLDER

_ALPINE = "3.22.0"  # which musllinux images are made from
# Scripts tell the C library by what these two print.
_LDD = """#!/bin/sh
exec /lib/LOADER --list "$@"
"""
_GETCONF = """#!/bin/bash
[[ $1 != GNU_* ]] || { echo "getconf: $1: unknown variable" >&2; exit 1; }
exec /lib64/../bin/getconf "$@"
"""


def system(folder: Path, arch: str) -> None:
    """Keeps the one file that is both the loader and the C library."""
    library = folder / DEBIAN_FOLDER / f"usr/lib/{arch}-linux-musl/libc.so"
    write(folder / "lib64" / layout.soname(arch), library.read_bytes(), 0o755)
    write(folder / "bin/ldd", _LDD.replace("LOADER", layout.loader(arch)), 0o755)
    write(folder / "bin/getconf", _GETCONF, 0o755)
    drop(folder, DEBIAN_FOLDER)


def etc(folder: Path, arch: str, library_folders: tuple[str, ...], glibc_etc: Path) -> None:
    """With the files that scripts branch on, and where the loader looks."""
    shutil.copytree(glibc_etc, folder, dirs_exist_ok=True)
    drop(folder, "redhat-release")
    os_release = {
        "NAME": "tfbuild",
        "PRETTY_NAME": f"tfbuild, in the place of Alpine Linux {_ALPINE}",
        "ID": "alpine",
        "VERSION_ID": _ALPINE,
    }
    write(folder / "os-release", "".join(f'{key}="{value}"\n' for key, value in os_release.items()))
    write(folder / "alpine-release", f"{_ALPINE}\n")
    write(folder / f"ld-musl-{arch}.path", ":".join(library_folders) + "\n")
