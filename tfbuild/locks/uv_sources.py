"""What `[tool.uv.sources]` says for one target, with the sources of the paths that it leads to."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from tfbuild.client_settings.model import Index
from tfbuild.errors import UsageError, nearest
from tfbuild.locks.markers import applying
from tfbuild.network.downloads import local_path
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.uv_project import UvSource, UvTable, read_uv_tables

MISSING_MEMBER = "workspace:"  # in place of a URL; it is an error only if the package is needed


@dataclass
class UvSources:
    """By package, an index's name or a URL."""

    bindings: dict[str, str] = field(default_factory=dict)
    urls: dict[str, str] = field(default_factory=dict)
    indexes: list[Index] = field(default_factory=list)  # those that the bindings name
    notes: list[str] = field(default_factory=list)


def uv_sources(project: Project, target: Target) -> UvSources:
    """Where two projects name a source for one package, the nearer one's counts."""
    found = UvSources()
    pending = [project.uv_tables]
    while pending:
        tables = pending.pop(0)
        for name, source in _applying(tables, target).items():
            if name == project.name or name in found.bindings or name in found.urls:
                continue
            path = local_path(source.url)
            if source.index:
                found.bindings[name] = source.index
                found.indexes.append(_index_named(source.index, name, tables, target))
            elif project.source.is_sdist and not _is_in_sdist(source, path, project):
                found.notes.append(f"not following uv's source of {name}: it is not in the sdist")
            else:
                found.urls[name] = source.url or MISSING_MEMBER
                if path and path.is_dir():
                    pending.append(read_uv_tables(path, project.source.top))
    return found


def _applying(tables: list[UvTable], target: Target) -> dict[str, UvSource]:
    extras = set(map(canonicalize_name, target.settings.test_extras))
    groups = set(map(canonicalize_name, target.settings.test_groups))

    def holds(source: UvSource) -> bool:
        return (
            (not source.extra or canonicalize_name(source.extra) in extras)
            and (not source.group or canonicalize_name(source.group) in groups)
            and (not source.marker or any(applying([f"any; {source.marker}"], target)))
        )

    listed = {name: each for table in reversed(tables) for name, each in table.sources.items()}
    return {
        name: next(filter(holds, each)) for name, each in listed.items() if any(map(holds, each))
    }


def _index_named(name: str, package: str, tables: list[UvTable], target: Target) -> Index:
    said = (table.indexes for table in tables)
    known = {each.name: each for one in said for each in (*one.extra, one.default) if each}
    known |= {own: Index(url, own) for own, url in target.settings.index if own not in known}
    if name not in known:
        raise UsageError(
            f"[tool.uv.sources] takes {package} from the unknown index {name}",
            nearest(name, filter(None, known)) or "add it as a [[tool.uv.index]]",
        )
    return replace(known[name], explicit=True)


def _is_in_sdist(source: UvSource, path: Path | None, project: Project) -> bool:
    """A repository or a URL is as good from an sdist as from a checkout."""
    if path is None:
        return bool(source.url)
    return path.exists() and path.is_relative_to(project.source.root)
