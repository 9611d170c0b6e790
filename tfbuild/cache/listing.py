"""What a cache entry held when it was made, so that damage is noticed."""

import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path

import msgspec

from tfbuild.files import write_atomically
from tfbuild.util.serialize import printable
from tfbuild.util.trees import walk

NAME = "listing.json"


class Item(msgspec.Struct, array_like=True, gc=False):
    """One file of an entry, or with a closing slash one folder."""

    name: str
    size: int
    executable: bool
    modified: int
    checksum: int
    changed: int = 0  # the inode's time, which no program can set back


def record(entry: Path) -> None:
    """Lists the entry's files as they are now."""
    folders = _folders(entry)
    items = []
    for name in walk(entry / "data"):
        path = f"{entry}/data/{name}"
        status = os.lstat(path)
        items.append(
            Item(
                printable(name),
                status.st_size,
                _executable(status),
                status.st_mtime_ns,
                _checksum(path, status),
                status.st_ctime_ns,
            )
        )
    _write(entry, items + folders)


def read(entry: Path) -> list[Item]:
    """Its files."""
    return [item for item in _read(entry) if not item.name.endswith("/")]


def _read(entry: Path) -> list[Item]:
    try:
        return msgspec.json.decode((entry / NAME).read_bytes(), type=list[Item])
    except UnicodeDecodeError as error:
        raise msgspec.DecodeError(str(error)) from None


def is_intact(entry: Path) -> bool:
    """Whether it has the files that it was made with, and no others.

    Only files whose inode has changed are read, as all have when a cache is restored.
    """
    data = f"{entry}/data/"
    try:
        if _is_untouched(data, _read(entry)):
            return True
        folders = _folders(entry)
        items = read(entry)
        for item, name in zip(items, walk(entry / "data"), strict=True):
            status = os.lstat(data + name)
            found = (printable(name), status.st_size, _executable(status))
            if found != (item.name, item.size, item.executable):
                return False
            if (status.st_mtime_ns, status.st_ctime_ns) != (item.modified, item.changed):
                if _checksum(data + name, status) != item.checksum:
                    return False
                _restore_time(data + name, item, status)
    except (OSError, ValueError, OverflowError, msgspec.DecodeError):
        return False
    _write(entry, items + folders)
    return True


def _is_untouched(data: str, items: list[Item]) -> bool:
    """No folder need be listed, as its own times tell of an added file."""
    if not items or not items[-1].name.endswith("/"):
        return False
    top = os.open(data, os.O_PATH)
    try:
        for item in items:
            status = os.lstat(item.name, dir_fd=top)
            if status.st_ctime_ns != item.changed or status.st_mtime_ns != item.modified:
                return False
            if status.st_size != item.size:
                return False
    except OSError:
        return False
    finally:
        os.close(top)
    return True


def _restore_time(path: str, item: Item, status: os.stat_result) -> None:
    """Builds compare the times of an unpacked archive's files, so those are part of the entry."""
    if status.st_mtime_ns != item.modified:
        with suppress(PermissionError):  # another user's file
            os.utime(path, ns=(item.modified, item.modified), follow_symlinks=False)
    restored = os.lstat(path)
    item.modified = restored.st_mtime_ns
    item.changed = restored.st_ctime_ns


def _folders(entry: Path) -> list[Item]:
    """Empty if one has changed in this tick of the clock, as it could again and keep its times."""
    os.utime(entry)
    now = entry.stat().st_ctime_ns
    folders = []
    for folder, _, _ in os.walk(entry / "data"):
        status = os.lstat(folder)
        name = printable(f"{os.path.relpath(folder, entry / 'data')}/")
        folders.append(Item(name, status.st_size, True, status.st_mtime_ns, 0, status.st_ctime_ns))
    return folders if all(folder.changed < now for folder in folders) else []


def _write(entry: Path, items: list[Item]) -> None:
    write_atomically(entry / NAME, msgspec.json.encode(items))


def _executable(status: os.stat_result) -> bool:
    return bool(status.st_mode & stat.S_IXUSR)


def _checksum(path: str, status: os.stat_result) -> int:
    if stat.S_ISLNK(status.st_mode):
        return zlib.crc32(os.fsencode(os.readlink(path)))
    checksum = 0
    if stat.S_ISREG(status.st_mode):
        with open(path, "rb", buffering=0) as file:
            while block := file.read(1 << 18):
                checksum = zlib.crc32(block, checksum)
    return checksum
