"""Which Pythons and systems a wheel's tags reach, for comparing two wheels."""

import re
from typing import NamedTuple

from packaging.tags import Tag

from tfbuild.platforms import LEGACY_POLICIES, manylinux


class System(NamedTuple):
    """A platform tag, taken apart. `oldest` is the version of glibc, musl or macOS."""

    family: str
    cpu: str
    oldest: tuple[int, ...] = ()


def system_of(platform: str) -> System:
    head, _, cpu = platform.partition("_")
    if head in LEGACY_POLICIES:
        platform = manylinux(cpu, LEGACY_POLICIES[head]).tag
    if found := re.fullmatch(r"([a-z]+)_(\d{1,4})_(\d{1,4})_(.+)", platform):
        return System(found[1], found[4], (int(found[2]), int(found[3])))
    return System(head, cpu)


def is_same_kind(first: System, second: System) -> bool:
    """Whether one machine could take both, if it were new enough."""
    return _serves_kind(first, second) or _serves_kind(second, first)


def _serves_kind(new: System, old: System) -> bool:
    return new.family == "any" or (new.family == old.family and new.cpu in (old.cpu, "universal2"))


def serves_system(new: System, old: System) -> bool:
    return _serves_kind(new, old) and new.oldest <= old.oldest


def serves_python(new: Tag, old: Tag) -> bool:
    """Whether every Python that takes `old` takes `new`."""
    if (new.interpreter, new.abi) in ((old.interpreter, old.abi), ("py3", "none")):
        return True
    versions = [re.fullmatch(r"cp3(\d{1,3})", tag.interpreter) for tag in (new, old)]
    minors = [int(version[1]) for version in versions if version]
    is_stable = new.abi == ("abi3t" if old.abi.endswith("t") else "abi3")
    return is_stable and len(minors) == 2 and minors[0] <= minors[1]
