"""What makes a root a musl machine: the loaders, ldd and /etc."""

from tfbuild.parts.musl import layout, recipe
from tfbuild.parts.musl.layers import musl_layer
from tfbuild.platforms import Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment


def fragment(platform: Platform, catalog: Catalog, glibc_etc: Layer) -> Fragment:
    """A cross build runs the host's Python, so it has the host's loader too."""
    layers = {arch: musl_layer(catalog, arch) for arch in (catalog.host, platform.arch)}
    links = {
        f"/lib/{layout.loader(arch)}": f"{layer.path}/lib64/{layout.soname(arch)}"
        for arch, layer in layers.items()
    }
    arch = platform.arch
    # auditwheel takes a machine for musl if it has just one of these.
    links[f"/lib/{layout.soname(arch)}"] = f"/lib/{layout.loader(arch)}"
    # Tests have only the first, so a wheel must bring its own libgcc_s and libstdc++.
    folders = (
        layout.library_folder(arch, arch),
        f"{paths.DEVTOOLSET}/lib",
        f"{layout.GCC_RUNTIME}/lib",
    )
    etc = Layer("etc-musl", "/etc", recipe=recipe.etc, options=(arch, folders), needs=(glibc_etc,))
    return Fragment(
        (*layers.values(), etc), links, fallback_path=(f"{layers[platform.arch].path}/bin",)
    )
