"""Has the wheel's packages come from the wheel, even when a test runner puts the source first."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class _WheelFinder:
    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._names:
            return None
        spec = PathFinder.find_spec(name, [os.path.dirname(__file__)])
        if spec and spec.loader is None:
            # A namespace package would work its path out anew from sys.path.
            spec.submodule_search_locations = [os.path.join(os.path.dirname(__file__), name)]
        return spec


def install(names: list[str]) -> None:
    """Has these top-level names always come from site-packages."""
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _WheelFinder(names))
