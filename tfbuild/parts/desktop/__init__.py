"""X11, GL and glib. manylinux allows them, but few wheels need them, so they come on demand."""

from tfbuild.parts.desktop.layers import desktop_layers
from tfbuild.plan import Target
from tfbuild.toolchain.part import Catalog, Part


def part(target: Target, catalog: Catalog) -> Part:
    if target.platform.is_musl:  # whose tag allows none of them
        return Part()
    return Part(on_demand=desktop_layers(catalog, target.platform))
