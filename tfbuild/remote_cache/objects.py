"""Compiled objects, moved in bulk before and after a build, which itself has no network.

Other targets' builds are writing to the folder meanwhile, so no link in it is followed.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tfbuild.util.trees import opened_folder, walk

if TYPE_CHECKING:
    from tfbuild.remote_cache.entries import Entries

# Each compiler's cache names an object by a hash, and keeps it in a subfolder.
_OBJECT = re.compile(r"(?:[\w-]{1,64}/){1,4}[0-9a-zA-Z]{20,}(?:\.o|\.messages)?", re.ASCII)


def download(remote: "Entries", keys: Sequence[str], folder: Path, staging: Path) -> list[str]:
    """Puts what the first key that exists lists, and `folder` lacks, in `staging`."""
    listed = next(filter(None, map(remote.listing, keys)), [])
    lacking = [
        file
        for file in listed
        if _OBJECT.fullmatch(file.name) and not os.path.lexists(folder / file.name)
    ]
    return [file.name for file in remote.download(lacking, staging)]


def move_in(names: Sequence[str], staging: Path, folder: Path) -> None:
    for name in names:
        parent, base = os.path.split(name)
        os.utime(staging / name, (0, 0))  # unused, until a compiler touches it
        with suppress(OSError), opened_folder(folder, parent, create=True) as descriptor:
            os.rename(staging / name, base, dst_dir_fd=descriptor)


def upload(
    remote: "Entries", keys: Sequence[str], folder: Path, staging: Path, used_since: int
) -> None:
    """Each compiler's cache touches an object when it makes or reuses it."""
    names = []
    for name in _objects_in(folder):
        with suppress(OSError):
            if _copy_if_used(folder, name, staging, used_since):
                names.append(name)
    if names:
        remote.upload(keys, staging, names)


def _objects_in(folder: Path) -> Iterator[str]:
    with suppress(OSError):
        yield from filter(_OBJECT.fullmatch, walk(folder))


def _copy_if_used(folder: Path, name: str, staging: Path, since: int) -> bool:
    """A copy cannot change between being hashed and being sent."""
    parent, base = os.path.split(name)
    with opened_folder(folder, parent) as descriptor:
        opened = os.open(base, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
    with open(opened, "rb") as source:
        status = os.fstat(opened)
        if not stat.S_ISREG(status.st_mode) or status.st_mtime_ns < since:
            return False
        (staging / parent).mkdir(parents=True, exist_ok=True)
        with (staging / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)
    return True
