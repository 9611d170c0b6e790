"""Imported at start-up in a cross build: the native Python describes the ARM64 one.

The import system keeps its own list of suffixes, so native modules still load.
"""

import importlib.machinery
import sys

_NATIVE = sys.implementation._multiarch
_TARGET = _NATIVE.replace("x86_64", "aarch64")

# sysconfig names its data module after this, and finds the target's in site-packages.
sys.implementation._multiarch = _TARGET  # type: ignore[attr-defined]
importlib.machinery.EXTENSION_SUFFIXES = [  # type: ignore[misc]
    suffix.replace(_NATIVE, _TARGET) for suffix in importlib.machinery.EXTENSION_SUFFIXES
]
