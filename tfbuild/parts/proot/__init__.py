"""proot, for machines with neither user namespaces nor Docker. No root has it."""

from pathlib import Path

from tfbuild.parts.proot import recipe
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import from_debian

_EXTENSION = Path(__file__).with_name("extension")
_REALPATH = Path(__file__).with_name("realpath.c")


def proot_layer(catalog: Catalog, gcc: Layer) -> Layer:
    """`gcc` compiles for this machine, and runs on it as it is."""
    host = catalog.host
    sources = {path.name: path.read_text() for path in sorted(_EXTENSION.glob("*.[ch]"))}
    return catalog.layer(
        "proot",
        "/run/proot",
        from_debian("proot-source", host),
        from_debian(f"talloc {host}", host),
        recipe=recipe.proot,
        options=(host, sources, _REALPATH.read_text()),
        needs=(gcc,),
    )
