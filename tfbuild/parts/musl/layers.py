"""The system layer: what a machine with a musllinux tag is sure to have."""

from tfbuild.parts.musl import recipe
from tfbuild.platforms import musllinux
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import from_debian


def musl_layer(catalog: Catalog, arch: str) -> Layer:
    tag = musllinux(arch).tag
    return catalog.layer(
        f"system-{tag}",
        f"/opt/system/{tag}",
        from_debian(f"musl {arch}", arch),
        recipe=recipe.system,
        options=(arch,),
        is_common=True,
    )
