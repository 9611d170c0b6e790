"""Package sets: what a part asks for, before it is pinned."""

from collections.abc import Callable
from dataclasses import dataclass

from tfbuild.platforms import TOOLS_GLIBC, Platform
from tfbuild.toolchain.packages import CHANNEL, DEBIAN, Package

# The settings whose values are conda-forge packages.
CHOSEN_ROLES = ("library", "tool", "test-library", "test-tool")
# A toolchain.lock of tfbuild 0.1 lacks this set, and is valid all the same.
EXTRAS_ROLE = "extras"


@dataclass(frozen=True)
class PackageSet:
    """Packages that are solved together. The name says all that settings contribute to it."""

    name: str
    arch: str
    specs: tuple[str, ...]
    glibc: str  # that they must run on
    channel: str = CHANNEL
    with_dependencies: bool = True
    in_step: bool = False  # without dependencies, and all at the newest version that all have
    avoided: tuple[str, ...] = ()  # left out if builds of the same minor versions do without them

    @property
    def label(self) -> "SetLabel":
        return SetLabel.parse(self.name)


@dataclass(frozen=True)
class SetLabel:
    """What a set is for. `toolchain.lock` stores it only as the name `ROLE PLACE: SPECS`."""

    role: str
    place: str  # sets with one role and place are versions of each other

    @classmethod
    def parse(cls, name: str) -> "SetLabel":
        role, _, place = name.partition(":")[0].partition(" ")
        return cls(role, place)


PinsOf = Callable[[PackageSet], tuple[Package, ...]]


def chosen(role: str, specs: tuple[str, ...], platform: Platform) -> PackageSet:
    """The libraries or programs that one of the CHOSEN_ROLES settings names."""
    name = f"{role} {platform.tag}: {', '.join(sorted(specs))}"
    return PackageSet(name, platform.arch, specs, platform.libc.version)


def from_debian(name: str, arch: str) -> PackageSet:
    """Such a set is not solved: tfbuild ships its pins."""
    return PackageSet(name, arch, (), TOOLS_GLIBC, DEBIAN)
