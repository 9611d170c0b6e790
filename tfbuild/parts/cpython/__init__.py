"""CPython: the target's, and in a cross build the host's too."""

from tfbuild.parts.cpython.layers import python_layer
from tfbuild.plan import Target
from tfbuild.platforms import BEFORE_ALL_PYTHON
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part


def part(target: Target, catalog: Catalog) -> Part:
    """A cross build runs on the host's Python, and compiles against the target's."""
    native = python_layer(catalog, target.python, catalog.host)
    own = python_layer(catalog, target.python, target.platform.arch)
    return Part(
        build=Fragment(layers=(native,)) + _for_builds(own),
        before_all=_for_builds(python_layer(catalog, BEFORE_ALL_PYTHON, catalog.host)),
        test=Fragment(layers=(own,)),
    )


def _for_builds(python: Layer) -> Fragment:
    return Fragment((python,), fallback_path=(f"{python.path}/bin",), env={"PYTHONHASHSEED": "0"})
