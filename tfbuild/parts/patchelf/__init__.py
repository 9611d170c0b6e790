"""patchelf, compiled from source for the images. The sandbox has it from conda-forge."""

from pathlib import Path

from tfbuild.parts.patchelf import recipe
from tfbuild.plan import Target
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.packages import PYPI, SOURCE, Package
from tfbuild.toolchain.part import Catalog, Fragment, Part

_SCRIPT = Path(__file__).with_name("scripts") / "patchelf.sh"
_SDIST = Package(
    PYPI,
    SOURCE,
    "patchelf-0.19.2.0.tar.gz",
    "d4b4203a8c3f04cdddd891a59243da596b89309a2d510417290531071f56a076",
)


def part(target: Target, catalog: Catalog, bootstrap: Fragment, version: str) -> Part:
    """`version` is the sandbox's. The builder fails if the source is of another."""
    source = Layer(
        "patchelf-source", "/opt/patchelf-source", sources=(_SDIST,), recipe=recipe.source
    )
    built = (bootstrap + Fragment(layers=(source,))).build(
        "patchelf", "/opt/patchelf", _SCRIPT, version, target.platform.arch, catalog.host
    )
    links = {f"{paths.TOOLS}/bin/patchelf": f"{built.path}/bin/patchelf"}
    return Part(image=Fragment((built,), links))
