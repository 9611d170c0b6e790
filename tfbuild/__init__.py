"""Hermetic, reproducible, tested manylinux wheels. docs/api.md describes `build` and `verify`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfbuild.api import Finding, Manifest, build, verify

__version__ = "0.3.0"
__all__ = ["Finding", "Manifest", "build", "verify"]


def __getattr__(name: str) -> object:
    """On first use, so that `tfbuild --help` need not import the whole tool."""
    if name in __all__:
        return getattr(importlib.import_module("tfbuild.api"), name)
    raise AttributeError(f"module 'tfbuild' has no attribute {name!r}")
