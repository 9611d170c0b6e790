"""A shell for tests, the tools for builds, and the further programs that manylinux has."""

from tfbuild.parts.tools import recipe
from tfbuild.platforms import GLIBCS, TOOLS_GLIBC
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import EXTRAS_ROLE, PackageSet

PATCHELF_VERSION = "0.19.2"
_SHELL = ("bash", "coreutils", "findutils", "grep", "sed")
_TOOLS = (
    *_SHELL,
    *("bzip2", "diffutils", "gawk", "gzip", "patch", "tar", "which", "xz"),
    *("ccache", "cmake", "git", "make", "ninja", f"patchelf {PATCHELF_VERSION}.*", "pkg-config"),
)
_EXTRAS = (
    "autoconf",
    "automake",
    "bison",
    "curl",
    "file",
    "flex",
    "libtool",
    "m4",
    "swig",
    "unzip",
    "zip",
)


def shell_layer(catalog: Catalog) -> Layer:
    wanted = PackageSet(f"shell {catalog.host}", catalog.host, _SHELL, GLIBCS[0])
    return catalog.layer("shell", paths.TOOLS, wanted, recipe=recipe.tools)


def tools_layer(catalog: Catalog) -> Layer:
    wanted = PackageSet(f"tools {catalog.host}", catalog.host, _TOOLS, TOOLS_GLIBC)
    return catalog.layer("tools", paths.TOOLS, wanted, recipe=recipe.tools, is_common=True)


def extras_layer(catalog: Catalog) -> Layer:
    name = f"{EXTRAS_ROLE} {catalog.host}"
    wanted = PackageSet(name, catalog.host, _EXTRAS, TOOLS_GLIBC)
    return catalog.layer("extras", paths.EXTRAS, wanted, recipe=recipe.tools)
