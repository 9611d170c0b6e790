"""The symbols that a tag's system libraries and each Python are sure to have."""

from pathlib import Path

from tfbuild.engines.machine import Machine
from tfbuild.platforms import CPUS, GLIBCS, PYTHONS, Platform, Python, manylinux, version_tuple
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.wheels.elf import read_elf


def covering_glibc(glibc: str) -> str | None:
    """The oldest glibc at hand that has all of this one's symbols."""
    return next((each for each in GLIBCS if version_tuple(each) >= version_tuple(glibc)), None)


def exports_of(machine: Machine, platform: Platform, name: str) -> frozenset[str] | None:
    """Of a library, by its soname, or of the Python with an ABI tag. None if they are unknown."""

    def read() -> frozenset[str] | None:
        path = _file_of(machine, platform, name)
        elf = read_elf(path) if path and path.is_file() else None
        return elf.exports if elf else None

    return machine.once(("exports", platform, name), read)


def exports_if_at_hand(machine: Machine, platform: Platform, name: str) -> frozenset[str] | None:
    """For verify, which does without X11, GL and glib if it cannot download them."""
    layer = _desktop_layer(machine, platform, name)
    if layer and machine.network.offline and not machine.cache.has("layers", layer.key):
        return None
    return exports_of(machine, platform, name)


def _desktop_layer(machine: Machine, platform: Platform, name: str) -> Layer | None:
    """They export the same names on both architectures, and x86_64 has the older releases."""
    glibc = covering_glibc(platform.libc.version)
    return machine.layers.desktop(manylinux("x86_64", glibc)).get(name) if glibc else None


def _file_of(machine: Machine, platform: Platform, name: str) -> Path | None:
    glibc = covering_glibc(platform.libc.version)
    if platform.arch not in CPUS or glibc is None:
        return None
    if layer := _desktop_layer(machine, platform, name):
        return machine.store.folder_of(layer) / "lib" / name
    if ".so" in name:
        return (
            machine.store.folder_of(machine.layers.system(manylinux(platform.arch, glibc)))
            / "lib64"
            / name
        )
    for python in map(Python, PYTHONS):
        # A Python exports the same names on both architectures.
        if python.abi == name and _is_pinned(python, machine):
            folder = machine.store.folder_of(machine.layers.python(python, machine.host))
            return next(folder.glob("lib/libpython3*.so.1.0"), folder / "bin/python3")
    return None


def _is_pinned(python: Python, machine: Machine) -> bool:
    return all(each.name in shipped_pins() for each in machine.layers.python(python, "x86_64").sets)
