"""Comparing a wheel with the checkout: what the build did not see, and what git does not track.

The wheel's cache key knows neither, so this runs for a cached wheel too.
"""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tfbuild.archives import open_zip
from tfbuild.errors import abbreviate
from tfbuild.plan import Target
from tfbuild.project import package_data
from tfbuild.project.metadata import Project
from tfbuild.project.secrets import holds_secret
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.source import read_pyproject
from tfbuild.project.source_warnings import is_artifact
from tfbuild.steps.build.lost_modules import CHECK, WAIVE, imported_by, module_of
from tfbuild.steps.build.packages import NamedFiles, source_folders, source_tree, wheel_tree
from tfbuild.util.trees import walk
from tfbuild.wheels import layout
from tfbuild.wheels.findings import Finding, error, waived, warning

_MAX_FILES = 10_000  # in one ignored folder
_NO_DATA = (".c", ".cc", ".cpp", ".log", ".orig", ".rej", ".bak", ".tmp")


def check_against_checkout(
    project: Project, snapshot: Snapshot, target: Target, wheel: Path
) -> list[Finding]:
    if not (snapshot.untracked or snapshot.omitted):
        return []
    found = _compare(snapshot, snapshot.folder_of(project.package), wheel)
    return waived(found, target.settings.waive)


def _compare(snapshot: Snapshot, home: str, path: Path) -> Iterator[Finding]:
    """`home` is the folder of pyproject.toml in the snapshot."""
    with open_zip(path) as archive:
        source = source_tree(snapshot)
        wheel = wheel_tree(archive)
        folders = source_folders(source, wheel, home)
        globs = package_data.data_globs(
            read_pyproject(snapshot.top / home), lambda name: source.text(home + name)
        )
        yield from _ignored(snapshot, wheel, folders, globs)
        yield from _unfilled(snapshot, wheel, folders)
        shipped = (name for name in snapshot.untracked if _place(name, folders) in wheel.names)
        if snapshot.repositories and (untracked := sorted(shipped)):
            yield warning(
                "untracked",
                f"the wheel holds {abbreviate(untracked)}, which git does not track",
                "commit that, or have git ignore it",
            )


def _place(name: str, folders: Mapping[str, str]) -> str:
    """Where a file of the source would be in the wheel; empty if it is in no package."""
    for package, folder in folders.items():
        if name.startswith(f"{folder}/"):
            return package + name.removeprefix(folder)
    return ""


def _ignored(
    snapshot: Snapshot, wheel: NamedFiles, folders: Mapping[str, str], globs: set[str]
) -> Iterator[Finding]:
    """Those that the build files name or the code imports, and that the build did not make anew."""
    file_names = set(map(posixpath.basename, wheel.names))
    lost = []
    modules = {}
    for entry in snapshot.omitted.ignored:
        in_package = bool(_place(entry, folders))
        base = posixpath.basename(entry.rstrip("/"))
        own_globs = [each for each in globs if in_package or f"/{base}/" in f"/{each}/"]
        for name in _files_of(snapshot, entry) if in_package or own_globs else ():
            place = _place(name, folders)
            if place in wheel.names or (not place and posixpath.basename(name) in file_names):
                continue
            if any(package_data.names_file(glob, name) for glob in own_globs):
                lost.append(name)
            elif place.endswith(".py"):
                modules[module_of(place)] = name
    if modules:
        lost += [modules[module] for module in imported_by(wheel, modules.keys())]
    if lost := sorted(name for name in lost if not holds_secret(snapshot.top, name)):
        shown = [posixpath.relpath(f"/{name}", f"/{snapshot.subfolder}") for name in lost]
        yield error(
            CHECK,
            f"the wheel lacks {abbreviate(shown)}, which the project names and git ignores",
            f"name it in `include`, or make it in `before-build`; {WAIVE}",
        )


def _files_of(snapshot: Snapshot, entry: str) -> list[str]:
    """Those of an ignored file or folder that builds did not see, and that a user could miss."""
    names = [entry]
    if entry.endswith("/"):
        names = []
        with suppress(OSError):
            inner = walk(snapshot.top / entry, is_artifact)
            names = [entry + name for name in islice(inner, _MAX_FILES)]
    unseen = (name for name in names if name not in snapshot.files)
    return [name for name in unseen if not (name.endswith(_NO_DATA) or layout.is_for_tests(name))]


def _unfilled(
    snapshot: Snapshot, wheel: NamedFiles, folders: Mapping[str, str]
) -> Iterator[Finding]:
    """Links and submodules within a package, of which the wheel has nothing."""
    omitted = snapshot.omitted
    for names, cause, hint in (
        (omitted.links, "a link that leaves the source", "put the file itself there"),
        (omitted.submodules, "an empty submodule", "run `git submodule update --init`"),
    ):
        for name in names:
            place = _place(name, folders)
            is_shipped = any(f"{each}/".startswith(f"{place}/") for each in wheel.names)
            if place and not is_shipped and not layout.is_for_tests(place):
                yield error(CHECK, f"the wheel lacks {place}, which is {cause}", f"{hint}; {WAIVE}")
