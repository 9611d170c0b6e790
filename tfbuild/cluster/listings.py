"""Folders as they travel: a listing of names, and each file's content as a blob under its hash."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from tfbuild.errors import Error
from tfbuild.util.digests import sha256_of
from tfbuild.util.trees import walk

_BLOCK_BYTES = 1 << 20


class Entry(NamedTuple):
    """One file, folder or link."""

    name: str  # relative to the top
    kind: Literal["file", "folder", "link"]
    content: str = ""  # a file's sha256, or where a link leads
    size: int = 0
    mode: int = 0o755
    modified: int = 0  # in nanoseconds


Listing = list[Entry]  # each folder comes before what it holds


class Damaged(Error):
    """What has arrived is not what its listing says."""


def file_entry(name: str, sha256: str, status: os.stat_result) -> Entry:
    mode = stat.S_IMODE(status.st_mode) & 0o777
    return Entry(name, "file", sha256, status.st_size, mode, status.st_mtime_ns)


def listing_of(top: Path, names: Iterable[str] | None = None) -> Listing:
    """Of these files and links, or else of all. It is not for a folder that a build is using."""
    chosen = list(walk(top, empty_folders=True) if names is None else names)
    listing = []
    for name in sorted({*chosen, *parents_of(chosen)}):
        status = os.lstat(top / name)
        if stat.S_ISLNK(status.st_mode):
            listing.append(Entry(name, "link", os.readlink(top / name)))
        elif stat.S_ISDIR(status.st_mode):
            mode = stat.S_IMODE(status.st_mode) & 0o777
            listing.append(Entry(name, "folder", mode=mode, modified=status.st_mtime_ns))
        elif stat.S_ISREG(status.st_mode):
            listing.append(file_entry(name, sha256_of(top / name), status))
    return listing


def parents_of(names: Iterable[str]) -> set[str]:
    parents: set[str] = set()
    for name in names:
        while (name := posixpath.dirname(name)) and name not in parents:
            parents.add(name)
    return parents


def with_folders(files: Iterable[Entry]) -> Listing:
    """A whole listing for these files."""
    listing = list(files)
    listing += [Entry(name, "folder") for name in parents_of(entry.name for entry in listing)]
    return sorted(listing)


def files_in(listing: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in listing if entry.kind == "file"]


class Blobs:
    """A folder of contents. Each is checked against its hash whenever it is used."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, sha256: str) -> Path:
        if len(sha256) != 64 or not sha256.isalnum():
            raise Damaged(f"{sha256!r} is not a hash")
        return self._folder / sha256[:2] / sha256

    def lacking(self, hashes: Iterable[str]) -> set[str]:
        """It touches the others, so that pruning takes them last."""
        lacking = set()
        for sha256 in hashes:
            try:
                os.utime(self.path(sha256))
            except FileNotFoundError:
                lacking.add(sha256)
        return lacking

    def add(self, name: str, file: BinaryIO, scratch: Path) -> Entry:
        """Copies a file that may be changing. `scratch` is on the blobs' filesystem."""
        status = os.fstat(file.fileno())
        copy = scratch / os.urandom(8).hex()
        sha256 = _copy(file, copy)
        entry = file_entry(name, sha256, status)._replace(size=copy.stat().st_size)
        self.adopt(copy, sha256)
        return entry

    def adopt(self, file: Path, sha256: str) -> None:
        """Moves a file in."""
        self.path(sha256).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self.path(sha256))

    def unpack(self, listing: Listing, top: Path) -> None:
        """Fills the empty folder `top`. Raises Damaged, and writes nothing outside it."""
        folders = {""}
        for entry in listing:
            parent, base = posixpath.split(entry.name)
            if parent not in folders or base in ("", ".", ".."):
                raise Damaged(f"a listing has {entry.name!r} outside its folders")
            path = top / entry.name
            if entry.kind == "folder":
                path.mkdir()
                folders.add(entry.name)
            elif entry.kind == "link":
                path.symlink_to(entry.content)
            else:
                self._copy_out(entry, path)
        for entry in reversed(listing):
            if entry.kind != "link":
                usable = stat.S_IRWXU if entry.kind == "folder" else stat.S_IRUSR
                os.chmod(top / entry.name, entry.mode & 0o777 | usable)
                os.utime(top / entry.name, ns=(entry.modified, entry.modified))

    def _copy_out(self, entry: Entry, path: Path) -> None:
        blob = self.path(entry.content)
        with suppress(FileNotFoundError), blob.open("rb") as file:
            if _copy(file, path) == entry.content:
                return
        blob.unlink(missing_ok=True)
        raise Damaged(f"{entry.name} does not have the hash that was listed for it")


def _copy(source: BinaryIO, destination: Path) -> str:
    """Returns the sha256. The destination must be new."""
    hasher = hashlib.sha256()
    with destination.open("xb") as copy:
        while block := source.read(_BLOCK_BYTES):
            hasher.update(block)
            copy.write(block)
    return hasher.hexdigest()
