"""The components of a toolchain. A folder holds all that is known of one.

Its `__init__.py` gives its layers. If it has more to do, `resolving.py` and `step.py` each define
an EXTENSION.
"""

import importlib
import pkgutil
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal


@cache
def extensions(module: Literal["resolving", "step"]) -> list[Any]:
    """The EXTENSION of each part that has this module, in the order of the parts' names."""
    names = [f"{__name__}.{part.name}.{module}" for part in pkgutil.iter_modules(__path__)]
    return [importlib.import_module(name).EXTENSION for name in names if find_spec(name)]
