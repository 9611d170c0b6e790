"""The layers that tfbuild itself uses, apart from any target's roots."""

from tfbuild.parts.cpython.layers import python_layer
from tfbuild.parts.desktop.layers import desktop_layers
from tfbuild.parts.gcc import gcc_layer
from tfbuild.parts.glibc.layers import system_layer
from tfbuild.parts.musl.layers import musl_layer
from tfbuild.parts.proot import proot_layer
from tfbuild.parts.tools.layers import tools_layer
from tfbuild.platforms import GLIBCS, TOOLS_GLIBC, Platform, Python, manylinux
from tfbuild.settings.model import Settings
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import PackageSet


class Layers(Catalog):
    """A catalog that also knows the layers which the host runs or reads directly."""

    def sandbox(self) -> Layer:
        """bubblewrap, which has to run on any host."""
        wanted = PackageSet(f"sandbox {self.host}", self.host, ("bubblewrap",), GLIBCS[0])
        return self.layer("sandbox", "/opt/sandbox", wanted)

    def proot(self) -> Layer:
        """The default GCC compiles it, so most machines download nothing large for it."""
        return proot_layer(self, gcc_layer(self, Settings.gcc, manylinux(self.host, TOOLS_GLIBC)))

    def tools(self) -> Layer:
        """The build tools, among them a git for hosts that have none."""
        return tools_layer(self)

    def python(self, version: Python, arch: str) -> Layer:
        return python_layer(self, version, arch)

    def system(self, platform: Platform) -> Layer:
        """The libraries that a machine with this tag is sure to have."""
        return musl_layer(self, platform.arch) if platform.is_musl else system_layer(self, platform)

    def desktop(self, platform: Platform) -> dict[str, Layer]:
        """By soname: the other libraries that the tag allows."""
        return desktop_layers(self, platform)
