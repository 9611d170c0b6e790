"""Bazel: conda-forge's, which `tool` names, behind a `bazel` that works in a root."""

import re
from dataclasses import replace
from pathlib import Path

from tfbuild.parts.bazel import recipe
from tfbuild.parts.bazel.hints import HINTS
from tfbuild.plan import Target
from tfbuild.toolchain import paths
from tfbuild.toolchain.part import Fragment, Part

_WRAPPER = Path(__file__).with_name("bazel.sh")
# The last that builds from a WORKSPACE file by default, and so without a registry.
_DEFAULT_VERSION = "7"


def part(target: Target, programs: Fragment) -> Part:
    """A target without Bazel gets only hints. Its layer takes the place of that of `programs`."""
    if not target.has_bazel:
        return Part(hints=HINTS)
    (layer,) = (layer for layer in programs.layers if layer.path == paths.CHOSEN_TOOLS)
    (wanted,) = layer.sets
    specs = tuple(re.sub("^bazel$", f"bazel {_DEFAULT_VERSION}.*", spec) for spec in wanted.specs)
    wrapped = replace(
        layer,
        sets=(replace(wanted, specs=specs),),
        recipe=recipe.wrap,
        options=(_WRAPPER.read_text(),),
    )
    return Part(build=Fragment(layers=(wrapped,)), hints=HINTS)
