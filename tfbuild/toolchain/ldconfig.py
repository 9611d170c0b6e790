"""A stand-in for `ldconfig -p`, which ctypes.util.find_library reads. A root has no ld.so.cache."""

from pathlib import Path

from tfbuild.toolchain.recipes.common import write
from tfbuild.toolchain.root import Layer

_SCRIPT = """#!/bin/bash
[[ $1 == -p ]] || exit 0
for file in /{usr,usr/local,opt/libraries}/lib{,64}/lib*.so.*; do
  [[ ! -e $file ]] || printf '\\t%s (libc6,x86-64) => %s\\n' "${file##*/}" "$file"
done
"""


def ldconfig(arch: str) -> Layer:
    script = _SCRIPT if arch == "x86_64" else _SCRIPT.replace("x86-64", "AArch64")
    return Layer("ldconfig", "/sbin", recipe=_write, options=(script,))


def _write(folder: Path, script: str) -> None:
    write(folder / "ldconfig", script, 0o755)
