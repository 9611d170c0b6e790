"""A project's settings for uv: its own `[tool.uv]` and uv.toml, and its workspace's."""

import glob
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
from packaging.utils import canonicalize_name

from tfbuild.client_settings import uv
from tfbuild.client_settings.model import IndexSettings, as_url
from tfbuild.errors import UsageError
from tfbuild.project.source import read_pyproject
from tfbuild.util.text import read_toml

# uv takes these from pyproject.toml even if there is a uv.toml beside it.
_PROJECT_KEYS = (
    "sources",
    "workspace",
    "constraint-dependencies",
    "build-constraint-dependencies",
    "override-dependencies",
    "exclude-dependencies",
)


class _SourceTable(msgspec.Struct):
    index: str = ""
    git: str = ""
    rev: str = ""
    tag: str = ""
    branch: str = ""
    url: str = ""
    subdirectory: str = ""
    path: str = ""
    workspace: bool | str = False
    marker: str = ""
    extra: str = ""
    group: str = ""


class _Workspace(msgspec.Struct):
    members: list[str] = []
    exclude: list[str] = []


class _Table(msgspec.Struct, rename="kebab"):
    sources: dict[str, _SourceTable | list[_SourceTable]] = {}
    workspace: _Workspace | None = None
    constraint_dependencies: list[Any] = []
    build_constraint_dependencies: list[Any] = []
    override_dependencies: list[Any] = []
    exclude_dependencies: list[Any] = []


@dataclass(frozen=True)
class UvSource:
    """Where one package comes from, if the conditions hold: an index by name, or else a URL."""

    index: str
    url: str  # empty for a member of a workspace that is not here
    marker: str
    extra: str
    group: str


@dataclass(frozen=True)
class UvTable:
    """One folder's settings."""

    folder: Path
    values: Mapping[str, Any]  # as `uv pip` sees them
    indexes: IndexSettings
    sources: Mapping[str, tuple[UvSource, ...]] = field(default_factory=dict)

    @property
    def origin(self) -> str:
        return self.indexes.origin


def read_uv_tables(folder: Path, top: Path) -> list[UvTable]:
    """Those that hold for the package in `folder`, its own first. None above `top` is read."""
    folder = Path(os.path.normpath(folder))
    above = [parent for parent in folder.parents if parent.is_relative_to(top)]
    root = next((each for each in (folder, *above) if folder in _members(each)), None)
    members = {_name_of(each): each for each in _members(root)} if root else {}
    folders = dict.fromkeys(filter(None, (folder, root)))
    if own := list(filter(None, (_read(each, members) for each in folders))):
        return own
    # A folder above lends its indexes, but its sources are for its own requirements.
    nearest = next(filter(None, (_read(each, {}) for each in above)), None)
    return [UvTable(nearest.folder, nearest.values, nearest.indexes)] if nearest else []


def _tool_table(folder: Path) -> dict[str, Any]:
    origin = f"{folder / 'pyproject.toml'} [tool.uv]"
    tools = uv.convert(read_pyproject(folder).get("tool", {}), dict[str, Any], origin)
    return uv.convert(tools.get("uv", {}), dict[str, Any], origin)


def _members(folder: Path) -> list[Path]:
    """Those of the workspace whose root this is."""
    origin = f"{folder / 'pyproject.toml'} [tool.uv]"
    workspace = uv.convert(_tool_table(folder), _Table, origin).workspace
    if workspace is None:
        return []

    def matching(patterns: list[str]) -> set[Path]:
        found = (glob.glob(pattern, root_dir=folder, recursive=True) for pattern in patterns)
        return {Path(os.path.normpath(folder / name)) for names in found for name in names}

    members = matching(workspace.members) - matching(workspace.exclude)
    return [folder, *sorted(member for member in members if (member / "pyproject.toml").is_file())]


def _name_of(folder: Path) -> str:
    project = read_pyproject(folder).get("project")
    return canonicalize_name(str(project.get("name", ""))) if isinstance(project, dict) else ""


def _read(folder: Path, members: Mapping[str, Path]) -> UvTable | None:
    values = _tool_table(folder)
    origin = "[tool.uv]"
    if (folder / "uv.toml").is_file():
        kept = {key: value for key, value in values.items() if key in _PROJECT_KEYS}
        values = read_toml(folder / "uv.toml") | kept
        origin = "the project's uv.toml"
    if not values:
        return None
    place = f"{folder}: {origin}"
    sources = {
        str(canonicalize_name(name)): tuple(_sources(name, tables, folder, members))
        for name, tables in uv.convert(values, _Table, place).sources.items()
    }
    indexes = replace(uv.in_table(values, place, folder), origin=origin)
    return UvTable(folder, uv.with_pip_table(values, place), indexes, sources)


def _sources(
    name: str, tables: _SourceTable | list[_SourceTable], folder: Path, members: Mapping[str, Path]
) -> Iterator[UvSource]:
    for table in tables if isinstance(tables, list) else [tables]:
        subdirectory = f"#subdirectory={table.subdirectory}" if table.subdirectory else ""
        if table.git:
            ref = table.rev or table.tag or table.branch
            url = f"git+{table.git.removeprefix('git+')}{'@' if ref else ''}{ref}{subdirectory}"
        elif table.url:
            url = table.url + subdirectory
        elif table.path:
            url = as_url(table.path, folder)
        elif table.workspace is True and canonicalize_name(name) in members:
            url = members[canonicalize_name(name)].as_uri()
        elif table.workspace or table.index:
            url = ""
        else:
            raise UsageError(
                f"[tool.uv.sources] does not say where {name} comes from",
                "give it one of index, git, url, path and workspace",
            )
        yield UvSource(table.index, url, table.marker, table.extra, table.group)
