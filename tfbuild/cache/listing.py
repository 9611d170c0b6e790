"""What a cache entry held when it was made, so that damage is noticed."""

import os
import stat
import zlib
from pathlib import Path

import msgspec

from tfbuild.files import walk, write_atomically

NAME = "listing.json"


class Item(msgspec.Struct, array_like=True, gc=False):
    name: str
    size: int
    executable: bool
    modified: int
    checksum: int


def record(entry: Path) -> None:
    items = []
    for name in walk(entry / "data"):
        path = f"{entry}/data/{name}"
        status = os.lstat(path)
        checksum = _checksum(path, status)
        items.append(Item(name, status.st_size, _executable(status), status.st_mtime_ns, checksum))
    _write(entry, items)


def read(entry: Path) -> list[Item]:
    return msgspec.json.decode((entry / NAME).read_bytes(), type=list[Item])


def is_intact(entry: Path) -> bool:
    """Reads only files whose time has moved, as all do when a cache is restored."""
    try:
        items = read(entry)
        moved = False
        data = f"{entry}/data/"
        for item in items:
            status = os.lstat(data + item.name)
            if status.st_size != item.size or _executable(status) != item.executable:
                return False
            if status.st_mtime_ns != item.modified:
                if _checksum(data + item.name, status) != item.checksum:
                    return False
                item.modified, moved = status.st_mtime_ns, True
    except (OSError, msgspec.DecodeError):
        return False
    if moved:
        _write(entry, items)
    return (entry / "data").is_dir()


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
