"""Measuring the cache, and removing what was used least recently."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tfbuild.cache import listing
from tfbuild.cache.store import Cache
from tfbuild.trees import walk

# Only these are touched, as the cache may have been put in a folder that holds other things.
_ENTRY_KINDS = (
    "downloads",
    "environments",
    "layers",
    "prefixes",
    "requirements",
    "resolutions",
    "sources",
    "tests",
    "wheels",
)
_FOREIGN_KINDS = ("failed", "repodata", "uv")  # they have no entries, and are removed whole
_DIGEST = "[0-9a-f]" * 24  # ends every key
_AUTOMATIC_INTERVAL = 600


@dataclass(frozen=True)
class Item:
    """Something that pruning removes whole."""

    kind: str
    path: Path
    size: int
    used: float


def items(cache: Cache) -> Iterator[Item]:
    """All that the cache holds, with sizes and times of last use."""
    for kind in _ENTRY_KINDS:
        for entry in cache.root.glob(f"{kind}/*{_DIGEST}"):
            try:
                size = sum(item.size for item in listing.read(entry))
                yield Item(kind, entry, size, (entry / listing.NAME).stat().st_mtime)
            except (OSError, msgspec.DecodeError):
                yield Item(kind, entry, sum(each.size for each in _files(kind, entry)), 0)
    # ccache touches an object when it reuses it, and takes a missing one for a miss.
    for path in cache.root.glob("objects/*"):
        yield from _files("objects", path)
    for kind in _FOREIGN_KINDS:
        if files := list(_files(kind, cache.root / kind)):
            yield Item(
                kind,
                cache.root / kind,
                sum(each.size for each in files),
                max(each.used for each in files),
            )


def _files(kind: str, folder: Path) -> Iterator[Item]:
    with suppress(OSError):
        for name in walk(folder):
            with suppress(OSError):
                status = os.lstat(folder / name)
                yield Item(kind, folder / name, status.st_size, status.st_mtime)


def prune(
    cache: Cache, max_size: int, max_age: float | None = None, *, spare_since: float | None = None
) -> list[Item]:
    """Spares whatever a running build may be using. Returns what it removed."""
    candidates = sorted(items(cache), key=lambda item: item.used)
    total, removed = sum(item.size for item in candidates), []
    for item in candidates:
        if total <= max_size and (max_age is None or time.time() - item.used <= max_age):
            break
        if (spare_since is None or item.used < spare_since) and _remove_if_idle(cache, item):
            total -= item.size
            removed.append(item)
    return removed


def prune_periodically(cache: Cache, max_size: int) -> None:
    """Prunes if this run added something, and none has pruned for some minutes."""
    stamp = cache.root / "pruned"
    if cache.grew and (
        not stamp.exists() or time.time() - stamp.stat().st_mtime > _AUTOMATIC_INTERVAL
    ):
        stamp.touch()
        prune(cache, max_size, spare_since=cache.began)


def _remove_if_idle(cache: Cache, item: Item) -> bool:
    if item.kind == "objects":
        if ".tmp" in item.path.name and cache.other_runs_began():
            return False
        return _unlink_object(cache.root / "objects", item.path)
    if item.kind in _FOREIGN_KINDS:
        return cache.discard_if_alone(item.path)
    # A run touches an entry under this lock before it uses it.
    with cache.lock(f"{item.kind}-{item.path.name}"):
        began, stamp = cache.other_runs_began(), item.path / listing.NAME
        if began and stamp.exists() and stamp.stat().st_mtime >= began:
            return False
        cache.discard(item.path)
    return True


def _unlink_object(top: Path, path: Path) -> bool:
    """Follows no link, as a running build could turn one of these folders into one."""
    with ExitStack() as stack, suppress(OSError):
        folder = os.open(top, os.O_RDONLY | os.O_DIRECTORY)
        stack.callback(os.close, folder)
        for name in path.relative_to(top).parts[:-1]:
            folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, folder)
        os.unlink(path.name, dir_fd=folder)
        return True
    return False
