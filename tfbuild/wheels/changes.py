"""What changes for users between two wheels, and which of that is a loss."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name
from rich import filesize

from tfbuild.wheels import layout, reach
from tfbuild.wheels.agreement import normal_requirement
from tfbuild.wheels.wheel import Wheel, headers, read_from_dist_info

_ABI_SUFFIX = re.compile(r"\.(cpython-[\w-]+|abi3t?|cp\d+t?-\w+)(?=\.(so|pyd)$)")
_BUNDLED = re.compile(r"[^/]+\.libs/.*|.*/\.dylibs/.*")
_HASH_AND_VERSION = re.compile(r"(-[0-9a-f]{8,})*\.so[\d.]*$")
# Linkers and the C++ library leave these in a file, whatever its source says.
_INCIDENTAL = re.compile(
    r"_(init|fini|end|edata|_bss_start_*|_?bss_end__|_end__)$|_Z(T[HISTV]|GV|Z)?N?K?(S[tabsiod]|9__gnu)"
    r"|_Z(nw|na|dl|da)|__cxa_"
)


@dataclass(frozen=True)
class Change:
    """What one `topic` loses and gains."""

    topic: str
    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    is_loss: bool = False


def changes(old: Wheel, new: Wheel) -> list[Change]:
    """For each topic that differs."""
    old_files = _own_files(old)
    new_files = _own_files(new)
    found = [
        *_tags(old, new),
        _compared("modules", old.modules, new.modules, must_stay=True),
        _compared("files", old_files, new_files, must_stay=True),
        _compared("bundled libraries", _bundled(old), _bundled(new)),
        *_symbols(old, new),
        _compared("GPU architectures", _gpus(old), _gpus(new), must_stay=True),
        _cpu_level(old, new),
        *_metadata(old, new),
        _compared("size", *([filesize.decimal(each.path.stat().st_size)] for each in (old, new))),
    ]
    return [change for change in found if change.removed or change.added]


def _compared(
    topic: str, old: Collection[str], new: Collection[str], *, must_stay: bool = False
) -> Change:
    removed = sorted(set(old) - set(new))
    added = sorted(set(new) - set(old))
    return Change(topic, tuple(removed), tuple(added), must_stay and bool(removed))


def _tags(old: Wheel, new: Wheel) -> Iterator[Change]:
    before = old.name.tags
    after = new.name.tags
    lose_python = any(not any(reach.serves_python(b, a) for b in after) for a in before)
    pythons = ([f"{tag.interpreter}-{tag.abi}" for tag in tags] for tags in (before, after))
    yield replace(_compared("Python tags", *pythons), is_loss=lose_python)
    systems = [{reach.system_of(tag.platform) for tag in tags} for tags in (before, after)]
    lose_system = any(not any(reach.serves_system(b, a) for b in systems[1]) for a in systems[0])
    platforms = ([tag.platform for tag in tags] for tags in (before, after))
    yield replace(_compared("platform tags", *platforms), is_loss=lose_system)
    for libc, family in (("glibc", "manylinux"), ("musl", "musllinux")):
        yield _compared(f"oldest {libc}", *(_oldest(family, each) for each in systems))


def _oldest(family: str, systems: set[reach.System]) -> list[str]:
    versions = sorted(system.oldest for system in systems if system.family == family)
    return [".".join(map(str, version)) for version in versions[:1]]


def _own_files(wheel: Wheel) -> dict[str, str]:
    """Members by a name that does not depend on the version or the Python."""
    own = (name for name in wheel.members if not _BUNDLED.fullmatch(name))
    return {
        _ABI_SUFFIX.sub("", layout.installed_path(name)).removeprefix("../../../"): name
        for name in own
        if not name.partition("/")[0].endswith(".dist-info")
    }


def _bundled(wheel: Wheel) -> list[str]:
    names = filter(_BUNDLED.fullmatch, wheel.members)
    return [_HASH_AND_VERSION.sub("", name.rpartition("/")[2]) for name in names]


def _symbols(old: Wheel, new: Wheel) -> Iterator[Change]:
    before = _own_files(old)
    after = _own_files(new)
    for name in sorted(before.keys() & after.keys()):
        if (first := old.elves.get(before[name])) and (second := new.elves.get(after[name])):
            removed = _meant(first.exports - first.weak_exports - second.exports)
            added = _meant(second.exports - second.weak_exports - first.exports)
            yield _compared(f"symbols of {name}", removed, added, must_stay=True)


def _meant(symbols: Collection[str]) -> list[str]:
    return [name for name in symbols if not _INCIDENTAL.match(name)]


def _gpus(wheel: Wheel) -> set[str]:
    return set().union(*wheel.gpu_code.values())


def _cpu_level(old: Wheel, new: Wheel) -> Change:
    before, after = (
        max([1, *(elf.x86_level for elf in each.elves.values())]) for each in (old, new)
    )
    change = _compared("CPU level", [f"x86-64-v{before}"], [f"x86-64-v{after}"])
    return replace(change, is_loss=after > before)


def _metadata(old: Wheel, new: Wheel) -> Iterator[Change]:
    both = [headers(each.metadata_files.get("METADATA", b"")) for each in (old, new)]
    needs = ([normal_requirement(text) for text in each.requirements] for each in (old, new))
    yield _compared("dependencies", *needs)
    yield _compared(
        "requires-python", *([str(each.get("Requires-Python", "any"))] for each in both)
    )
    extras = (
        [canonicalize_name(str(x)) for x in each.get_all("Provides-Extra", ())] for each in both
    )
    yield _compared("extras", *extras, must_stay=True)
    yield _compared("entry points", _entry_points(old), _entry_points(new), must_stay=True)


def _entry_points(wheel: Wheel) -> list[str]:
    text = (read_from_dist_info(wheel.path, "entry_points.txt") or b"").decode(errors="replace")
    names = []
    group = ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            group = line.strip("[]")
        elif "=" in line and not line.startswith("#"):
            names.append(f"{group}: {line.partition('=')[0].strip()}")
    return names
