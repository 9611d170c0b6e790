"""Copying the source. A large tree's copy is put together from what is intact in an earlier one."""

import os
import shutil
import stat
import threading
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tfbuild.cache import Cache, tables
from tfbuild.cache.change_times import wait_for_tick
from tfbuild.project.source_files import SourceFile
from tfbuild.util import process
from tfbuild.util.digests import digest
from tfbuild.util.trees import remove

_TREE = "tree"
_RECORD = "record"
_Stamp = tuple[int, int]  # an inode, and its change time


class _Record(NamedTuple):
    """A copy as it was made, before any of the project's code ran there."""

    files: dict[str, tuple[str, int, _Stamp]]  # with each one's fingerprint and assigned time
    folders: dict[str, _Stamp]  # parents first, and without the top


def copy_files(
    source: Path, destination: Path, names: Iterable[str], when: Mapping[str, int]
) -> None:
    """Copies with fixed modes and times, which the host's umask and clock must not reach."""
    destination.mkdir(parents=True, exist_ok=True)
    made = {""}
    for name in names:
        _make_folder(destination, _parent(name), made)
        _copy_file(f"{source}/{name}", f"{destination}/{name}", when[name])


def _copy_file(old: str, new: str, when: int) -> None:
    process.check_cancelled()
    mode = os.lstat(old).st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(old), new)
    elif stat.S_ISDIR(mode):
        os.makedirs(new, exist_ok=True)
    else:
        shutil.copyfile(old, new)
        os.chmod(new, 0o755 if mode & stat.S_IXUSR else 0o644)
        os.utime(new, ns=(when, when))


class Copies:
    """One project's kept copies. A step takes one for itself, and gives it back when it is done."""

    def __init__(self, cache: Cache, origin: str) -> None:
        self._cache = cache
        self._pool = cache.root / "copies" / digest(origin)
        # Records are large, so they wait in files, and one thread at a time works with them.
        self._records: dict[Path, Path] = {}
        self._lock = threading.Lock()

    def make(
        self, source: Path, folder: Path, files: Mapping[str, SourceFile], when: Mapping[str, int]
    ) -> list[str]:
        """Like `copy_files`. Returns the names of those that it had to copy."""
        with self._lock, self._cache.scratch() as scratch:
            old = self._take(scratch / "kept")
            record, copied = _assemble(source, folder, files, when, scratch / "kept" / _TREE, old)
            if wait_for_tick(self._cache):
                self._records[folder] = self._cache.folder() / _RECORD
                tables.write(self._records[folder], tuple(record))
        return copied

    def keep(self, folder: Path) -> None:
        """Moves a copy into the cache, without what its step added."""
        record = self._records.pop(folder, None)
        if record is None:
            return
        with self._lock, suppress(OSError), self._cache.scratch() as scratch:
            folder.chmod(0o755)
            folder.rename(scratch / _TREE)
            _remove_additions(scratch / _TREE, _read_record(record))
            record.rename(scratch / _RECORD)
            self._pool.mkdir(parents=True, exist_ok=True)
            scratch.rename(self._pool / os.urandom(8).hex())
            self._cache.grew = True

    def _take(self, destination: Path) -> _Record:
        for kept in self._pool.glob("*"):
            with suppress(OSError):  # another step was quicker
                kept.rename(destination)
                return _read_record(destination / _RECORD)
        return _Record({}, {})


def _read_record(path: Path) -> _Record:
    """A damaged one vouches for nothing."""
    return _Record(*(tables.read(path) or ({}, {})))


def _assemble(
    source: Path,
    folder: Path,
    files: Mapping[str, SourceFile],
    when: Mapping[str, int],
    kept: Path,
    old: _Record,
) -> tuple[_Record, list[str]]:
    """A folder that changed is made anew, as some filesystems list files in order of creation."""
    intact_files, intact_folders = _intact(kept, old, files)
    folder.mkdir(parents=True, exist_ok=True)
    new = _Record({}, {})
    copied = []
    made = {""}
    for name, file in files.items():
        path = f"{folder}/{name}"
        parent = _parent(name)
        if parent in intact_folders:
            outermost = intact_folders[parent]
            if outermost not in made:
                _make_folder(folder, _parent(outermost), made)
                os.rename(kept / outermost, folder / outermost)
                made.add(outermost)
            if old.files[name][1] == when[name]:
                new.files[name] = old.files[name]
                continue
        else:
            _make_folder(folder, parent, made)
            if name in intact_files:
                os.rename(f"{kept}/{name}", path)
            else:
                _copy_file(f"{source}/{name}", path, when[name])
                copied.append(name)
        if name in intact_files and old.files[name][1] != when[name] and file.is_regular:
            os.utime(path, ns=(when[name], when[name]))
        new.files[name] = (file.fingerprint, when[name], _stamp(os.lstat(path)))
    for name in sorted(_with_ancestors(map(_parent, files))):
        new.folders[name] = _stamp(os.lstat(f"{folder}/{name}"))
    return new, copied


def _intact(
    kept: Path, old: _Record, files: Mapping[str, SourceFile]
) -> tuple[set[str], dict[str, str]]:
    """The files that can be used again, and the folders, each with its outermost such ancestor."""
    folders = _real_folders(kept, old)
    intact_files = _intact_files(kept, old, files, folders.keys()) if folders else set()
    changed = [name for name, stamp in old.folders.items() if folders.get(name) != stamp]
    changed += map(_parent, (files.keys() | old.files.keys()) - intact_files)
    spoiled = _with_ancestors(changed)
    intact_folders: dict[str, str] = {}
    for name in old.folders:
        if name not in spoiled:
            intact_folders[name] = intact_folders.get(_parent(name), name)
    return intact_files, intact_folders


def _intact_files(
    kept: Path, old: _Record, files: Mapping[str, SourceFile], folders: Set[str]
) -> set[str]:
    """Those in `folders` that are untouched, and have the content that is wanted now."""
    intact = set()
    top = os.open(kept, os.O_PATH)  # short paths are much quicker to look up
    try:
        for name, (fingerprint, _, stamp) in old.files.items():
            file = files.get(name)
            if file and file.fingerprint == fingerprint and _parent(name) in folders:
                try:
                    status = os.lstat(name, dir_fd=top)
                except OSError:
                    continue
                if _stamp(status) == stamp:
                    intact.add(name)
    finally:
        os.close(top)
    return intact


def _real_folders(tree: Path, record: _Record) -> dict[str, _Stamp]:
    """Those that are still usable folders, and not links to somewhere else. The top is ""."""
    found: dict[str, _Stamp] = {}
    for name in ("", *record.folders):
        if name == "" or _parent(name) in found:
            with suppress(OSError):
                status = os.lstat(tree / name)
                if stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 == 0o700:
                    found[name] = _stamp(status)
    return found


def _remove_additions(tree: Path, record: _Record) -> None:
    """They may be large, or hold the values of passed variables."""
    for folder, stamp in _real_folders(tree, record).items():
        if stamp != record.folders.get(folder):
            for entry in os.listdir(tree / folder):
                name = f"{folder}/{entry}" if folder else entry
                if name not in record.files and name not in record.folders:
                    remove(tree / name)


def _make_folder(top: Path, name: str, made: set[str]) -> None:
    if name not in made:
        os.makedirs(f"{top}/{name}", exist_ok=True)
        made.add(name)


def _with_ancestors(folders: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for name in folders:
        while name and name not in found:
            found.add(name)
            name = _parent(name)
    return found


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_ino, status.st_ctime_ns
