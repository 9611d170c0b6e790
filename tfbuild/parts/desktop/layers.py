"""The layers that hold X11, GL and glib."""

from tfbuild.parts.desktop import recipe
from tfbuild.platforms import GLIBCS, Platform
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import PackageSet

_X11_PACKAGES = ("xorg-libx11", "xorg-libxext", "xorg-libxrender", "xorg-libice", "xorg-libsm")
_X11_LIBRARIES = ("libX11.so.6", "libXext.so.6", "libXrender.so.1", "libICE.so.6", "libSM.so.6")
_GLIB_LIBRARIES = ("libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0")
# As old as that of each tag's own distribution. conda-forge's for ARM64 are newer.
_X86_GLIBS = {"2.17": "glib 2.56.*", "2.28": "glib 2.56.*", "2.34": "libglib 2.68.*"}


def desktop_layers(catalog: Catalog, platform: Platform) -> dict[str, Layer]:
    """By soname."""
    layers = dict.fromkeys((*_X11_LIBRARIES, "libGL.so.1"), _graphics(catalog, platform.arch))
    return layers | dict.fromkeys(_GLIB_LIBRARIES, _glib(catalog, platform))


def _graphics(catalog: Catalog, arch: str) -> Layer:
    x11 = PackageSet(f"x11 {arch}", arch, _X11_PACKAGES, GLIBCS[0])
    # CentOS 7's own, which conda-forge repackages for both architectures.
    specs = (f"libglvnd-conda-{arch}", f"libglvnd-glx-conda-{arch}")
    gl = PackageSet(f"gl {arch}", arch, specs, GLIBCS[0], with_dependencies=False)
    return catalog.layer(f"graphics-{arch}", "/opt/graphics", x11, gl, recipe=recipe.shared_only)


def _glib(catalog: Catalog, platform: Platform) -> Layer:
    arch = platform.arch
    spec = _X86_GLIBS[platform.libc.version] if arch == "x86_64" else "libglib"
    wanted = PackageSet(f"glib {arch}: {spec}", arch, (spec,), GLIBCS[0])
    return catalog.layer(f"glib-{arch}", "/opt/glib", wanted, recipe=recipe.shared_only)
