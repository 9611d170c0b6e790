"""Reading a compile's inputs from a step's root, and putting its outputs there.

The build is running meanwhile, and can turn any of its folders into a link to the host's files.
So whatever is opened is checked for where it really is.
"""

import os
import posixpath
import shutil
import stat
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tfbuild.cluster.listings import Blobs, Entry, Listing
from tfbuild.cluster.worker.roots import Announcement

_MAX_LINKS = 40


class Immovable(Exception):
    """The compile has to run where its step does."""


@dataclass(frozen=True)
class _Place:
    """What lies at one path of the root. No folder above it is a link."""

    path: str
    host: str = ""  # empty outside the layers and the mounts
    is_own: bool = False  # in a mount of the step's, and so not on other machines
    is_writable: bool = False
    link: str = ""
    kind: int = 0  # as in stat.S_IFMT; 0 if nothing is there


class StepFiles:
    """For one compile. It notes each of the step's own folders and links that a path leads past."""

    def __init__(self, root: Announcement) -> None:
        self._root = root
        self._places = {"/": _Place("/", kind=stat.S_IFDIR)}
        self._chosen: dict[str, _Place] = {}

    def find(self, path: str) -> _Place:
        """Follows links as the root would. `path` is absolute."""
        current = self._places["/"]
        pending = deque(path.split("/"))
        links = 0
        while pending and current.kind == stat.S_IFDIR:
            name = pending.popleft()
            if name == "..":
                current = self._places[posixpath.dirname(current.path)]
            elif name not in ("", "."):
                place = self._within(current, name)
                if not place.link:
                    current = place
                    continue
                links += 1
                if links > _MAX_LINKS:
                    raise Immovable
                pending.extendleft(reversed(place.link.split("/")))
                if place.link.startswith("/"):
                    current = self._places["/"]
        return _Place(path) if pending else current

    def is_own_file(self, path: str) -> bool:
        place = self.find(path)
        return place.is_own and place.kind == stat.S_IFREG

    def choose(self, path: str) -> None:
        """Has `listing` take this file, unless it is in a layer or does not exist."""
        if self.is_own_file(path):
            place = self.find(path)
            self._chosen[place.path] = place

    def listing(self, blobs: Blobs, scratch: Path, unchanging: dict[str, Entry]) -> Listing:
        """Copies the chosen files to `blobs`. `unchanging` remembers those of read-only mounts."""
        entries = []
        for place in self._places.values():
            name = place.path[1:]
            if place.is_own and place.link:
                entries.append(Entry(name, "link", place.link))
            elif name and place.kind == stat.S_IFDIR and (place.is_own or not place.host):
                entries.append(Entry(name, "folder"))
        for place in self._chosen.values():
            entry = unchanging.get(place.host)
            if entry is None:
                with _opened(place.host, os.O_RDONLY | os.O_NONBLOCK) as descriptor:
                    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                        raise Immovable
                    entry = blobs.add("", open(descriptor, "rb", closefd=False), scratch)  # noqa: SIM115
            if not place.is_writable:
                unchanging[place.host] = entry
            entries.append(entry._replace(name=place.path[1:]))
        return sorted(entries)

    def put(self, path: str, file: Path) -> None:
        """Replaces the file at `path`, whose folder must be one that the step can write to."""
        parent, name = posixpath.split(path)
        folder = self.find(parent)
        if not (folder.is_writable and folder.kind == stat.S_IFDIR):
            raise Immovable
        temporary = f".{os.urandom(8).hex()}"
        with _opened(folder.host, os.O_RDONLY | os.O_DIRECTORY) as descriptor:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            created = os.open(temporary, flags, dir_fd=descriptor)
            with open(created, "wb") as copy, file.open("rb") as original:
                shutil.copyfileobj(original, copy)
                os.fchmod(created, stat.S_IMODE(file.stat().st_mode))
            os.replace(temporary, name, src_dir_fd=descriptor, dst_dir_fd=descriptor)

    def _within(self, folder: _Place, name: str) -> _Place:
        path = posixpath.join(folder.path, name)
        if path not in self._places:
            self._places[path] = self._look_at(folder, path, name)
        return self._places[path]

    def _look_at(self, folder: _Place, path: str, name: str) -> _Place:
        root = self._root
        if mount := root.mounts.get(path):
            host, is_own, is_writable = str(mount.host), True, mount.writable
        elif path in root.layers:
            host, is_own, is_writable = str(root.layers[path]), False, False
        elif path in root.links:
            return _Place(path, link=root.links[path], kind=stat.S_IFLNK)
        elif self._is_only_a_parent(folder, path, name):
            return _Place(path, kind=stat.S_IFDIR)
        elif folder.host:
            host, is_own, is_writable = f"{folder.host}/{name}", folder.is_own, folder.is_writable
        else:
            return _Place(path)
        with suppress(OSError, ValueError):
            kind = stat.S_IFMT(os.lstat(host).st_mode)
            link = os.readlink(host) if kind == stat.S_IFLNK else ""
            return _Place(path, host, is_own, is_writable, link, kind)
        return _Place(path)

    def _is_only_a_parent(self, folder: _Place, path: str, name: str) -> bool:
        """Whether the executor makes this folder, for what is mounted or linked below it."""
        if folder.host and os.path.lexists(f"{folder.host}/{name}"):
            return False
        root = self._root
        return any(
            each.startswith(f"{path}/") for each in (*root.mounts, *root.layers, *root.links)
        )


@contextmanager
def _opened(host: str, flags: int) -> Iterator[int]:
    descriptor = os.open(host, flags | os.O_NOFOLLOW)
    try:
        if os.readlink(f"/proc/self/fd/{descriptor}") != host:
            raise Immovable
        yield descriptor
    finally:
        os.close(descriptor)
