"""The Cargo workspaces that a build uses. Names are those of the snapshot."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from tfbuild.project.build_systems import build_scripts
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.project.source import read_pyproject
from tfbuild.settings.model import Settings
from tfbuild.util.digests import digest
from tfbuild.util.text import read_toml_1_1, table_at

MANIFEST = "Cargo.toml"
LOCK = "Cargo.lock"
_MANIFEST_PATH = re.compile(r"(?:\{\w+\}/)?([\w./-]*)Cargo\.toml")
# What decides a lock, beside the workspace's members.
_DEPENDENCY_TABLES = (
    *("dependencies", "build-dependencies", "dev-dependencies"),
    *("target", "patch", "replace", "features"),
)


@dataclass(frozen=True)
class CargoWorkspace:
    """A folder whose Cargo.lock serves one package or several."""

    folder: str  # "." for the snapshot's top
    # Of all that decides its lock. None if the project has that lock.
    dependencies_digest: str | None

    def file(self, name: str) -> str:
        return _joined(self.folder, name)


def workspaces(project: Project, settings: Settings, snapshot: Snapshot) -> list[CargoWorkspace]:
    """Those that the build names. If it names none, the outermost ones of the package."""
    manifests = _Manifests(snapshot)
    package = _joined(snapshot.subfolder, project.package)
    texts = (settings.before_all, settings.before_build, repr(settings.config_settings))
    scripts = [*texts, *build_scripts(project, {project.folder}), _builder_tables(project)]
    named = {
        _joined(start, folder)
        for script in scripts
        for folder in _MANIFEST_PATH.findall(script)
        if folder
        for start in (package, snapshot.subfolder)
    }
    entries = (named | {package}) & manifests.folders or manifests.nearest_to(package)
    return [
        CargoWorkspace(root, None if _joined(root, LOCK) in snapshot.files else manifests.key(root))
        for root in sorted(set(map(manifests.root_of, entries)))
    ]


def _builder_tables(project: Project) -> str:
    tools = table_at(read_pyproject(project.folder), "tool")
    maturin = table_at(tools, "maturin").get("manifest-path")
    return repr((maturin, tools.get("setuptools-rust")))


def _joined(*names: str) -> str:
    return posixpath.normpath(posixpath.join(*names))


def _parents(folder: str) -> Iterator[str]:
    while folder != ".":
        folder = posixpath.dirname(folder) or "."
        yield folder


class _Manifests:
    """Each Cargo.toml of a snapshot, by its folder."""

    def __init__(self, snapshot: Snapshot) -> None:
        names = (name for name in snapshot.files if posixpath.basename(name) == MANIFEST)
        self.folders = {posixpath.dirname(name) or "." for name in names}
        self._read = cache(lambda folder: read_toml_1_1(snapshot.top / folder / MANIFEST))

    def nearest_to(self, package: str) -> set[str]:
        """The outermost ones below the folder, or else the first one above it."""
        below = {folder for folder in self.folders if package in _parents(folder)}
        if below:
            return {each for each in below if below.isdisjoint(_parents(each))}
        for parent in _parents(package):
            if parent in self.folders:
                return {parent}
        return set()

    def root_of(self, folder: str) -> str:
        manifest = self._read(folder)
        if "workspace" in manifest:
            return folder
        if named := table_at(manifest, "package").get("workspace"):
            root = _joined(folder, str(named))
            return root if root in self.folders else folder
        for parent in filter(self.folders.__contains__, _parents(folder)):
            if "workspace" in self._read(parent) and not self._excludes(parent, folder):
                return parent
        return folder

    def _listed(self, root: str, key: str) -> list[str]:
        entries = table_at(self._read(root), "workspace").get(key)
        return [_joined(root, str(entry)) for entry in entries] if isinstance(entries, list) else []

    def _excludes(self, root: str, folder: str) -> bool:
        places = {folder, *_parents(folder)}
        is_member = not places.isdisjoint(set(self._listed(root, "members")) - {root})
        return not is_member and not places.isdisjoint(self._listed(root, "exclude"))

    def key(self, root: str) -> str:
        """A digest of the dependencies of a workspace's members, and of the paths among those."""
        patterns = self._listed(root, "members")
        members = (
            folder
            for folder in self.folders
            for pattern in patterns
            if fnmatchcase(folder, pattern) and folder.count("/") == pattern.count("/")
        )
        pending = [root, *members]
        found = {}
        while pending:
            folder = pending.pop()
            if folder in self.folders and folder not in found:
                found[folder] = _dependencies(self._read(folder))
                pending += (_joined(folder, path) for path in _paths_in(found[folder]))
        return digest({posixpath.relpath(each, root): tables for each, tables in found.items()})[:8]


def _dependencies(manifest: dict[str, Any]) -> dict[str, Any]:
    tables = {name: manifest.get(name) for name in _DEPENDENCY_TABLES}
    tables["name"] = table_at(manifest, "package").get("name")
    tables["workspace"] = table_at(manifest, "workspace", "dependencies")
    return tables


def _paths_in(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _paths_in(value)
        elif key == "path":
            yield str(value)
