"""Which of the project's files a backend's answers came from, going by what it was seen to do."""

import json
import os
import posixpath
from email.message import Message

import msgspec

from tfbuild.locks.lockfile import EVERYTHING, MAX_ENTRIES
from tfbuild.project.source import read_pyproject
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util.digests import sha256_of
from tfbuild.util.text import read_start
from tfbuild.wheels.wheel import MAX_METADATA_BYTES


def files_read(space: Workspace, metadata: Message | None) -> set[str]:
    """As entries for `locks.lock_input_files`. `metadata` is given if the dependencies are dynamic.

    Then nothing may be missed, so where it cannot be told what was read, everything counts. Dynamic
    build requirements are checked by each build too.
    """
    source = space.context.source
    try:
        lines = space.read("accesses").splitlines()
        accesses = [msgspec.convert(json.loads(line), tuple[str, str]) for line in lines]
    except (ValueError, msgspec.ValidationError):
        return {EVERYTHING}

    def names(action: str) -> set[str]:
        found = (_in_source(path, space) for done, path in accesses if done == action)
        return set(filter(None, found))

    opened = names("read") - names("write")
    read = {name for name in opened & source.files.keys() if not _is_readme(name, space, metadata)}
    entries = {_from_root(name, space) for name in read}
    if metadata is not None:
        programs = {program for action, program in accesses if action == "start"}
        if programs - {"git"} or any(_is_hooks_work(name, space) for name in opened):
            return {EVERYTHING}
        # A script may look for a file that is not there yet.
        looked_in = {posixpath.dirname(name) or "." for name in opened} | names("list")
        folders = {posixpath.dirname(name) or "." for name in source.files}
        entries |= {f"{_from_root(folder, space)}/" for folder in looked_in & folders}
    return entries if len(entries) <= MAX_ENTRIES else {EVERYTHING}


def _in_source(path: str, space: Workspace) -> str:
    """A path in the root as the source would name it; empty if it is outside the source."""
    subfolder = space.context.source.subfolder
    for mount, start in ((paths.PROJECT, subfolder), (paths.REPOSITORY, "")):
        if f"{path}/".startswith(f"{mount}/"):
            return posixpath.normpath(start + path.removeprefix(mount).lstrip("/"))
    return ""


def _from_root(name: str, space: Workspace) -> str:
    return posixpath.relpath(f"/{name}", f"/{space.context.source.subfolder}")


def _is_readme(name: str, space: Workspace, metadata: Message | None) -> bool:
    """Every backend reads it, and it changes often."""
    project = space.context.project
    source = space.context.source
    if metadata is not None:
        path = source.top / name
        text = read_start(path, MAX_METADATA_BYTES) if path.is_file() else b""
        description = str(metadata.get_payload()).split()
        if description and text.decode(errors="replace").split() == description:
            return True
    readme = read_pyproject(project.folder).get("project", {}).get("readme")
    declared = readme.get("file") if isinstance(readme, dict) else readme
    return name == posixpath.normpath(f"{source.subfolder}{project.package}/{declared}")


def _is_hooks_work(name: str, space: Workspace) -> bool:
    """Whether a hook made or changed the file, from others that nobody saw it read."""
    path = space.source / name
    frozen = space.context.source.top / name
    if (
        not (space.target.settings.before_build or space.target.shares_before_all)
        or "__pycache__" in name
    ):
        return False
    if os.path.realpath(path) != str(path) or not path.is_file():
        return False
    if not frozen.is_file():
        return not name.startswith(".git/") and ".egg-info/" not in name
    return sha256_of(path) != sha256_of(frozen)
