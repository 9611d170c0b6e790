"""Explaining what the filesystem refused, by the folder that it happened in."""

import errno
import os
import re
import shutil
from pathlib import Path

from tfbuild.cache import default_root
from tfbuild.errors import Error

_ROOM_FOR_A_BUILD = 4 * 10**9
FULL = re.compile(r"No space left on device|Disk quota exceeded")


def full_cache_hint() -> str:
    """Names the folder, as a failed write to an open file does not."""
    return (
        f"free some space on the disk of {default_root()}, run `tfbuild cache prune`, "
        "or move the cache (TFBUILD_CACHE_DIR)"
    )


def hint_if_full(output: str) -> str:
    """For a program that writes only to the cache. Empty unless it says that the disk is full."""
    return full_cache_hint() if FULL.search(output) else ""


def from_os_error(error: OSError) -> Error:
    """An Error with the path, and a hint if the disk is full or refuses to be written."""
    # When a copy or a rename fails, it is the destination that has no room.
    name = error.filename2 or error.filename
    if not isinstance(name, str | Path):
        hint = full_cache_hint() if _is_full(error) and is_nearly_full(default_root()) else ""
        return Error(str(error.strerror or error), hint)
    return Error(f"{name}: {error.strerror or error}", _hint(error, Path(name)))


def require_executable(cache: Path) -> None:
    """Running a program there would otherwise fail as if for want of permission."""
    if os.statvfs(cache).f_flag & os.ST_NOEXEC:
        raise Error(
            f"the cache {cache} is on a filesystem that is mounted noexec, and holds the compilers",
            "set TFBUILD_CACHE_DIR to a folder on another one, or mount it with exec",
        )


def is_nearly_full(cache: Path) -> bool:
    """Only nearly, as what filled the disk has most often been removed by the time one asks."""
    return cache.exists() and shutil.disk_usage(cache).free < _ROOM_FOR_A_BUILD


def _is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def _hint(error: OSError, path: Path) -> str:
    refused = error.errno in (errno.EACCES, errno.EROFS)
    if not (refused or _is_full(error)):
        return ""
    path = Path(os.path.abspath(path))
    cache = default_root()
    if path.is_relative_to(cache) or cache.is_relative_to(path):
        return (
            "set TFBUILD_CACHE_DIR to a folder that you can write" if refused else full_cache_hint()
        )
    remedy = "correct its permissions" if refused else "free some space on its disk"
    return f"{remedy}; if it is in the output folder, -o names another"
