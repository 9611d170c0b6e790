"""The symbols that a tag's system libraries and each Python are sure to have."""

from functools import cache
from pathlib import Path

from tfbuild.platforms import (
    CPUS,
    GLIBCS,
    MUSL,
    PYTHONS,
    Platform,
    Python,
    manylinux,
    version_tuple,
)
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.store import Store
from tfbuild.toolchain.toolchain import has_pinned_python
from tfbuild.wheels import musl
from tfbuild.wheels.elf import read_elf


def covering_glibc(glibc: str) -> str | None:
    """The oldest glibc at hand that has all of this one's symbols."""
    return next((each for each in GLIBCS if version_tuple(each) >= version_tuple(glibc)), None)


class SystemSymbols:
    """Reads them from the layers, which it fetches if need be."""

    def __init__(self, layers: Layers, store: Store) -> None:
        self._layers = layers
        self._store = store

    def exports_of(self, platform: Platform, name: str) -> frozenset[str] | None:
        """Of a library, by its soname, or of the Python with an ABI tag. None if unknown."""
        if platform.is_musl:
            return self._exports_on_musl(platform, name)
        path = self._file_of(platform, name)
        return _exports_in(path) if path and path.is_file() else None

    def exports_if_at_hand(self, platform: Platform, name: str) -> frozenset[str] | None:
        """For verify, which does without X11, GL and glib if it cannot download them."""
        layer = self._desktop_layer(platform, name)
        if layer and self._store.network.offline and not self._store.cache.has("layers", layer.key):
            return None
        return self.exports_of(platform, name)

    def _exports_on_musl(self, platform: Platform, name: str) -> frozenset[str] | None:
        if not musl.LIBC.fullmatch(name):  # zlib and Python export the same on any libc
            return self.exports_of(platform.for_tools(platform.arch), name)
        if platform.arch not in CPUS or version_tuple(platform.libc.version) > version_tuple(MUSL):
            return None
        (library,) = self._store.folder_of(self._layers.system(platform)).glob("lib64/*")
        return musl.LOADER_ALIASES.union(_exports_in(library) or ())

    def _desktop_layer(self, platform: Platform, name: str) -> Layer | None:
        """They export the same names on both architectures, and x86_64 has the older releases."""
        glibc = covering_glibc(platform.libc.version)
        return self._layers.desktop(manylinux("x86_64", glibc)).get(name) if glibc else None

    def _file_of(self, platform: Platform, name: str) -> Path | None:
        glibc = covering_glibc(platform.libc.version)
        if platform.arch not in CPUS or glibc is None:
            return None
        if layer := self._desktop_layer(platform, name):
            return self._store.folder_of(layer) / "lib" / name
        if ".so" in name:
            system = self._layers.system(manylinux(platform.arch, glibc))
            return self._store.folder_of(system) / "lib64" / name
        for python in map(Python, PYTHONS):
            # A Python exports the same names on both architectures.
            if python.abi == name and has_pinned_python(python, "x86_64"):
                folder = self._store.folder_of(self._layers.python(python, self._layers.host))
                return next(folder.glob("lib/libpython3*.so.1.0"), folder / "bin/python3")
        return None


@cache
def _exports_in(file_of_layer: Path) -> frozenset[str] | None:
    elf = read_elf(file_of_layer)
    return elf.exports if elf else None
