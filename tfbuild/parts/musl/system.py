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
    links = {}
    search_paths = {}
    for arch, layer in layers.items():
        links[f"/lib/{layout.loader(arch)}"] = f"{layer.path}/lib64/{layout.soname(arch)}"
        search_paths[arch] = layout.library_folder(arch)
    # auditwheel takes a machine for musl if it has just one of these.
    links[f"/lib/{layout.soname(platform.arch)}"] = f"/lib/{layout.loader(platform.arch)}"
    # Tests have neither, so a wheel must bring its own libgcc_s and libstdc++.
    search_paths[platform.arch] += f":{paths.DEVTOOLSET}/lib:{layout.GCC_RUNTIME}/lib"
    etc = Layer("etc-musl", "/etc", recipe=recipe.etc, options=(search_paths,), needs=(glibc_etc,))
    return Fragment(
        (*layers.values(), etc), links, fallback_path=(f"{layers[platform.arch].path}/bin",)
    )
