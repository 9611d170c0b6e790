"""Which tracked files git takes for edited, found without running the checkout's filters."""

import hashlib
import re
from pathlib import Path

from tfbuild.files import LFS_HEADER
from tfbuild.project.git import Git
from tfbuild.util import events
from tfbuild.util.digests import sha256_of

# An entry of `git ls-files --stage --debug -z`.
_ENTRY = re.compile(
    r"\d+ (?P<blob>\w+) \d\t(?P<name>[^\0]*)\0.*\n +mtime: (?P<seconds>\d+):(?P<nanoseconds>\d+)"
    r"\n.*\n.*\n +size: (?P<size>\d+).*\n"
)


def edited_files(folder: Path, git: Git) -> frozenset[str]:
    """Those that differ from the index. A filter's files are judged by what the index records."""
    filters = git.filters(folder)
    edited = set(git.without_filters(filters).names(folder, "--modified"))
    if not (filters and edited):
        return frozenset(edited)
    answers = git.fields(folder, "check-attr", "-z", "--stdin", "filter", paths=edited)
    drivers = dict(zip(answers[::3], answers[2::3], strict=True))
    for entry in _ENTRY.finditer(git.text(folder, "ls-files", "--stage", "--debug", "-z")):
        name = entry["name"]
        if drivers.get(name) in filters and _is_unchanged(folder / name, entry, drivers[name]):
            edited.discard(name)
    return frozenset(edited)


def _is_unchanged(path: Path, entry: re.Match[str], driver: str) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    status = path.stat()
    same_size = status.st_size % 2**32 == int(entry["size"])
    recorded = int(entry["seconds"]) * 10**9 + int(entry["nanoseconds"])
    if same_size and status.st_mtime_ns == recorded:
        return True
    if driver == "lfs" and _lfs_blob(path, len(entry["blob"])) == entry["blob"]:
        return True
    if same_size:
        events.warn(
            f"builds take {entry['name']} for edited, as tfbuild does not run git's {driver} "
            "filter; if it is not, run `git status` first"
        )
    return False


def _lfs_blob(path: Path, digits: int) -> str:
    """The id of the pointer that git-lfs would store for this file."""
    pointer = LFS_HEADER + f"oid sha256:{sha256_of(path)}\nsize {path.stat().st_size}\n".encode()
    algorithm = "sha256" if digits == 64 else "sha1"
    return hashlib.new(algorithm, b"blob %d\0" % len(pointer) + pointer).hexdigest()
