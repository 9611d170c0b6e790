"""Removing from the cache what was used least recently."""

import os
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tfbuild.cache import listing
from tfbuild.cache.store import Cache
from tfbuild.cache.usage import ENTRY_KINDS, Item, items
from tfbuild.util.trees import opened_folder

_AUTOMATIC_INTERVAL = 600


@dataclass(frozen=True)
class Removed:
    """Something that pruning removed."""

    kind: str
    path: Path
    size: int  # of the files that nothing else in the cache links to
    used: float


def prune(
    cache: Cache, max_size: int, max_age: float | None = None, *, spare_since: float | None = None
) -> list[Removed]:
    """Spares whatever a running build may be using. Returns what it removed."""
    candidates = sorted(items(cache), key=lambda item: item.used)
    links = Counter(inode for item in candidates for inode in item.files)
    sizes = {inode: size for item in candidates for inode, size in item.files.items()}
    total = sum(sizes.values())
    removed = []
    for item in candidates:
        if total <= max_size and (max_age is None or time.time() - item.used <= max_age):
            break
        if (spare_since is None or item.used < spare_since) and _remove_if_idle(cache, item):
            links.subtract(item.files.keys())
            freed = sum(size for inode, size in item.files.items() if not links[inode])
            total -= freed
            removed.append(Removed(item.kind, item.path, freed, item.used))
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
    if item.kind not in ENTRY_KINDS:
        return cache.discard_if_alone(item.path)
    # A run touches an entry under this lock before it uses it.
    with cache.lock(f"{item.kind}-{item.path.name}"):
        began = cache.other_runs_began()
        stamp = item.path / listing.NAME
        if began and stamp.exists() and stamp.stat().st_mtime >= began:
            return False
        cache.discard(item.path)
    return True


def _unlink_object(top: Path, path: Path) -> bool:
    with suppress(OSError), opened_folder(top, str(path.parent.relative_to(top))) as folder:
        os.unlink(path.name, dir_fd=folder)
        return True
    return False
