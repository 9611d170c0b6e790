"""musl: its loader, a GCC that compiles for it, and the pinned Pythons made to run on it."""

from dataclasses import replace

from tfbuild.parts.musl import system
from tfbuild.parts.musl.compiler import compiler_part
from tfbuild.parts.musl.hints import HINTS
from tfbuild.parts.musl.python import python_part
from tfbuild.parts.musl.refusals import require_buildable
from tfbuild.plan import Target
from tfbuild.toolchain.part import Catalog, Part

__all__ = ["compiler_part", "python_part", "system_part"]


def system_part(target: Target, catalog: Catalog, glibc: Part) -> Part:
    """`glibc` is the host's, which the shell and the build tools go on using."""
    require_buildable(target)
    etc = next(layer for layer in glibc.build.layers if layer.path == "/etc")
    own = system.fragment(target.platform, catalog, etc)
    return replace(
        glibc, build=glibc.build + own, test=glibc.test + own, image_label="musl", hints=HINTS
    )
