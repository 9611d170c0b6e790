"""The files that a backend read to give its requirements, and whether they have changed.

An entry is a file, `FOLDER/` for the names of the files in a folder, or `FOLDER/**` for all that is
below one. Each is named from the project's root, but `**` alone is the whole source.
"""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from tfbuild.locks.folder import LockFolder
from tfbuild.locks.hooks_lock import hooks_of
from tfbuild.locks.lockfile import EVERYTHING
from tfbuild.plan import Target
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.source import read_pyproject
from tfbuild.util.digests import digest

HOOKS = "/hooks"  # their text and their needs; no file's name begins with a slash


class _RecordedNeed(msgspec.Struct):
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    no_deps: tuple[str, ...]
    variables: tuple[str, ...]
    programs: tuple[str, ...]
    library: tuple[str, ...]
    tool: tuple[str, ...]
    compilers: tuple[str, ...]
    files: tuple[str, ...]
    scripts: tuple[str, ...]


class _RecordedNeeds(msgspec.Struct):
    """Locks hold a digest of this, so it keeps the fields that it was released with, in order."""

    before_all: _RecordedNeed
    build: _RecordedNeed
    test: _RecordedNeed
    before_all_pins: str
    unavailable: tuple[str, ...]
    from_old_lock: bool = False


def digests(
    entries: Iterable[str], snapshot: Snapshot, locks: LockFolder, target: Target
) -> dict[str, str]:
    """A short digest of each entry as it is now."""
    needs = replace(target.needs, before_all_pins="")
    hooks = (hooks_of(target), msgspec.convert(needs, _RecordedNeeds, from_attributes=True))
    return {
        entry: digest(hooks if entry == HOOKS else _state(entry, snapshot, locks))[:8]
        for entry in sorted(entries)
    }


def changed(
    recorded: Mapping[str, str], snapshot: Snapshot, locks: LockFolder, target: Target
) -> list[str]:
    """Words for the entries that are not as recorded."""
    now = digests(recorded, snapshot, locks, target)
    return [_described(entry) for entry in now if now[entry] != recorded[entry]]


def _described(entry: str) -> str:
    if entry in (EVERYTHING, HOOKS):
        return "the hooks" if entry == HOOKS else "the source"
    return f"the list of files in {entry}" if entry.endswith("/") else entry.removesuffix("/**")


def _state(entry: str, snapshot: Snapshot, locks: LockFolder) -> object:
    project = locks.project
    if entry == posixpath.normpath(f"{project.package}/pyproject.toml"):
        return _for_backends(project.folder)
    name = posixpath.normpath(snapshot.subfolder + entry.removesuffix(EVERYTHING))
    if entry == EVERYTHING:
        names = list(snapshot.files)
    elif entry.endswith(EVERYTHING):
        names = [
            file for file in snapshot.files if name in (".", file) or file.startswith(f"{name}/")
        ]
    elif entry.endswith("/"):
        names = [file for file in snapshot.files if (posixpath.dirname(file) or ".") == name]
    else:
        return snapshot.files[name].fingerprint if name in snapshot.files else None
    names = [name for name in names if not _is_lock(name, snapshot, locks)]
    return (
        list(map(posixpath.basename, names)) if entry.endswith("/") else snapshot.digest_of(names)
    )


def _is_lock(name: str, snapshot: Snapshot, locks: LockFolder) -> bool:
    inner = name.removeprefix(snapshot.subfolder)
    return "lock" in inner and locks.is_lock(locks.project.source.root / inner)


def _for_backends(folder: Path) -> object:
    """pyproject.toml without the version and the builders' own tables, which change often."""
    document = read_pyproject(folder)
    for table, key in (("project", "version"), ("tool", "tfbuild"), ("tool", "cibuildwheel")):
        if isinstance(document.get(table), dict):
            document[table].pop(key, None)
    return {name: table for name, table in document.items() if table}
