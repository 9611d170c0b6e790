"""What the cache holds, and how much room that takes. Hard links are counted once."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tfbuild.cache import listing
from tfbuild.cache.store import Cache, start_time_if_running
from tfbuild.util.trees import walk

# The cache may have been put in a folder that holds other things, even under these names. So only
# what also has the name and the shape of an entry is touched.
ENTRY_KINDS = (
    "downloads",
    "environments",
    "layers",
    "prefixes",
    "requirements",
    "resolutions",
    "sources",
    "tests",
    "trees",
    "wheels",
)
_DIGEST = "[0-9a-f]" * 24  # ends every key
# Files and folders that have no listing.
_PLAIN_ITEMS = (
    f"blobs/??/*{_DIGEST}",
    f"copies/{_DIGEST}/*",
    f"failed/{_DIGEST}",
    f"file-hashes/{_DIGEST}",
    f"last-inputs/{_DIGEST}",
    f"repodata/{_DIGEST}.json",
    f"repodata/{_DIGEST}.etag",
    f"used-objects/{_DIGEST}",
)
_UNPACKED_WHEELS = "archive-v*/*"  # in uv's cache, which downloads a missing one again


@dataclass(frozen=True)
class Item:
    """Something that pruning removes whole."""

    kind: str
    path: Path
    # Sizes, by inode. To save memory, all files without a second link count as one of them.
    files: Mapping[int, int]
    used: float


def items(cache: Cache) -> list[Item]:
    """All that can be pruned. An item comes before those that it took files from."""
    entries = list(_entries(cache))
    found = [*entries, *_uv_items(cache.uv_folder, entries)]
    # ccache touches an object when it reuses it, and takes a missing one for a miss.
    for folder in cache.root.glob(f"objects/*/{_DIGEST}"):
        found += [_item("objects", folder / name, [each]) for name, each in _files(folder)]
    for stamp in cache.root.glob(f"objects/*/{_DIGEST}.writer"):
        found.append(_plain_item("objects", stamp))
    for pattern in _PLAIN_ITEMS:
        kind = pattern.partition("/")[0]
        found += [_plain_item(kind, path) for path in cache.root.glob(pattern)]
    return [item for item in found if item.files or item.kind in ENTRY_KINDS]


def sizes(cache: Cache) -> Counter[str]:
    """By kind, with the folders of builds that are running. A file counts for its first kind."""
    runs = (run for run in (cache.root / "runs").iterdir() if start_time_if_running(run))
    seen: set[int] = set()
    by_kind: Counter[str] = Counter()
    for item in (*items(cache), *(_folder_item("runs", run) for run in runs)):
        by_kind[item.kind] += sum(size for inode, size in item.files.items() if inode not in seen)
        seen.update(item.files)
    return +by_kind


def _entries(cache: Cache) -> Iterator[Item]:
    for kind in ENTRY_KINDS:
        for entry in cache.root.glob(f"{kind}/*{_DIGEST}"):
            try:
                used = (entry / listing.NAME).stat().st_mtime
            except OSError:
                if not _is_damaged_entry(entry):
                    continue
                used = 0
            yield replace(_folder_item(kind, entry / "data"), path=entry, used=used)


def _is_damaged_entry(path: Path) -> bool:
    """Whether it is one that has lost its listing. Other tools name files by longer hashes."""
    return len(path.name) == 24 and [each.name for each in path.glob("*")] == ["data"]


def _plain_item(kind: str, path: Path) -> Item:
    if path.is_dir():
        return _folder_item(kind, path)
    try:
        return _item(kind, path, [path.lstat()])
    except OSError:  # another run removed it
        return _item(kind, path, [])


def _uv_items(folder: Path, entries: list[Item]) -> Iterator[Item]:
    """Each unpacked wheel is in use for as long as an entry links to its files. Then the rest."""
    used = {
        inode: entry.used
        for entry in sorted(entries, key=lambda entry: entry.used)
        for inode in entry.files
    }
    wheels = []
    for path in folder.glob(_UNPACKED_WHEELS):
        wheel = _folder_item("uv", path)
        times = (used[inode] for inode in wheel.files if inode in used)
        wheels.append(replace(wheel, used=max([wheel.used, *times])))
    yield from wheels
    rest = _folder_item("uv", folder, but={wheel.path for wheel in wheels})
    yield replace(rest, used=max(item.used for item in (rest, *wheels)))


def _folder_item(kind: str, folder: Path, but: Iterable[Path] = ()) -> Item:
    return _item(kind, folder, (status for _, status in _files(folder, but)))


def _files(folder: Path, but: Iterable[Path] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Another run may be removing them."""
    skipped = {str(path.relative_to(folder)) for path in but}
    with suppress(OSError):
        for name in walk(folder, lambda name: name in skipped):
            with suppress(OSError):
                yield name, os.lstat(f"{folder}/{name}")


def _item(kind: str, path: Path, statuses: Iterable[os.stat_result]) -> Item:
    files: dict[int, int] = {}
    unshared = None
    used = 0.0
    for status in statuses:
        used = max(used, status.st_mtime)
        if status.st_nlink > 1:
            files[status.st_ino] = status.st_size
        else:
            unshared = unshared or status.st_ino
            files[unshared] = files.get(unshared, 0) + status.st_size
    return Item(kind, path, files, used)
