"""Compiled objects, which tfbuild moves for a build, as that has no network.

Builds are writing to the folder meanwhile, so no link in it is followed.
"""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from tfbuild.cache import Cache
from tfbuild.util.periodic import periodically
from tfbuild.util.trees import opened_folder, walk

if TYPE_CHECKING:
    from tfbuild.remote_cache.entries import Entries, File

# Each compiler's cache names an object by a hash, and keeps it in a subfolder.
_OBJECT = re.compile(r"(?:[\w-]{1,64}/){1,4}[0-9a-zA-Z]{20,}(?:\.o|\.messages)?", re.ASCII)
_UPLOAD_SECONDS = 1.0
_SCAN_SHARE = 0.05  # of the time, at most, goes to looking through a large folder


@dataclass
class Loan:
    """A project's folder of objects, while one step has it."""

    folder: Path
    keys: list[str]  # of the lists of what such a step last used, the best first
    listed: list[str] = field(default_factory=list)  # what the remote cache's list has
    is_complete: bool = False  # set once the step has compiled all that it needs


def is_object(name: str) -> bool:
    return bool(_OBJECT.fullmatch(name))


def used_since(folder: Path, time_ns: int) -> dict[str, int]:
    """With their times. Each compiler's cache touches an object when it makes or reuses it."""
    used = {}
    with suppress(OSError):
        for name in filter(is_object, walk(folder)):
            with suppress(OSError):
                if (modified := os.lstat(f"{folder}/{name}").st_mtime_ns) >= time_ns:
                    used[name] = modified
    return used


def open_object(folder: Path, name: str) -> BinaryIO:
    """Raises OSError unless it is a plain file."""
    parent, base = os.path.split(name)
    with opened_folder(folder, parent) as descriptor:
        opened = os.open(base, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
    if not stat.S_ISREG(os.fstat(opened).st_mode):
        os.close(opened)
        raise OSError(f"{name} is not a plain file")
    return open(opened, "rb")


def move_in(names: Iterable[str], staging: Path, folder: Path, *, as_used: bool = False) -> None:
    """By default they count as unused, until a compiler touches them."""
    for name in names:
        parent, base = os.path.split(name)
        os.utime(staging / name, None if as_used else (0, 0))
        with suppress(OSError), opened_folder(folder, parent, create=True) as descriptor:
            os.rename(staging / name, base, dst_dir_fd=descriptor)


@contextmanager
def shared(
    remote: "Entries", cache: Cache, loan: Loan, before_adding: Callable[[int], None]
) -> Iterator[None]:
    """Fetches what the step last used, and sends what it uses as it goes."""
    keys = [f"objects/{key}" for key in loan.keys]
    listing = next(filter(None, map(remote.listing, keys)), [])
    earlier = [file for file in listing if is_object(file.name)]
    loan.listed = [file.name for file in earlier]
    with cache.scratch() as staging:
        began = staging.stat().st_mtime_ns  # by the clock that stamps files
        lacking = [file for file in earlier if not os.path.lexists(loan.folder / file.name)]
        if fetched := [file.name for file in remote.download(lacking, staging)]:
            before_adding(len(fetched))
            move_in(fetched, staging, loan.folder)
    if not remote.server.can("write"):
        yield
        return
    uploads = _Uploads(remote, cache, loan.folder, keys, began)
    with periodically(_UPLOAD_SECONDS, lambda: uploads.send_when_due(earlier)):
        yield
    # A step that stopped early has not shown which of the earlier objects are of no more use.
    uploads.send()
    uploads.publish([] if loan.is_complete else earlier)


class _Uploads:
    """The objects that have been used since one step began."""

    def __init__(
        self, remote: "Entries", cache: Cache, folder: Path, keys: list[str], began: int
    ) -> None:
        self._remote = remote
        self._cache = cache
        self._folder = folder
        self._keys = keys
        self._began = began
        self._sent: dict[str, File] = {}
        self._due = 0.0

    def send_when_due(self, earlier: list["File"]) -> None:
        if time.monotonic() >= self._due and self.send():
            self.publish(earlier)

    def send(self) -> bool:
        """Returns whether there were new ones."""
        start = time.monotonic()
        new = used_since(self._folder, self._began).keys() - self._sent.keys()
        self._due = start + (time.monotonic() - start) / _SCAN_SHARE
        with suppress(OSError), self._cache.scratch() as staging:
            # A copy cannot change between being hashed and being sent.
            names = [name for name in new if _copy(self._folder, name, staging)]
            if names and (files := self._remote.upload_files(staging, names)):
                self._sent |= {file.name: file for file in files}
                return True
        return False

    def publish(self, earlier: list["File"]) -> None:
        if self._sent:
            files = {file.name: file for file in earlier} | self._sent
            self._remote.publish(self._keys, list(files.values()))


def _copy(folder: Path, name: str, staging: Path) -> bool:
    with suppress(OSError), open_object(folder, name) as source:
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        with (staging / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)
        return True
    return False
