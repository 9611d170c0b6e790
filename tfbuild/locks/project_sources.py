"""Collecting a target's `Sources` from tfbuild's settings, the `environment` and `[tool.uv]`."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from tfbuild.client_settings import pip, uv
from tfbuild.client_settings.model import (
    Connection,
    Index,
    IndexSettings,
    as_url,
    is_true,
    without_login,
)
from tfbuild.errors import UsageError, nearest
from tfbuild.indexes.defaults import is_pypi, remember_logins
from tfbuild.locks.environment import ClientVariables, client_variables
from tfbuild.locks.pip_needs import test_requires
from tfbuild.locks.sources import ALL, Sources, portable
from tfbuild.locks.uv_sources import UvSources, uv_sources
from tfbuild.network import logins
from tfbuild.network.downloads import local_path
from tfbuild.plan import Target
from tfbuild.project.metadata import Project
from tfbuild.project.needs import Need
from tfbuild.project.uv_project import UvTable
from tfbuild.settings.kinds import Pairs
from tfbuild.settings.model import Settings
from tfbuild.settings.requirements_in import read_constraints
from tfbuild.util.digests import digest

_ENVIRONMENT = "`environment`"
_PASSED_TO_UV = ("index-strategy", "dependency-metadata")
_NOT_FOLLOWED = {
    "exclude-newer": "; tfbuild has a setting of that name",
    "exclude-newer-package": "",
    "resolution": "",
    "no-binary": "",
    "no-binary-package": "",
    "torch-backend": "; name PyTorch's index in `index`",
}


def sources_of(project: Project | None, target: Target, *, for_tests: bool) -> Sources:
    """For the requirements lock, or else for the build lock. It needs no network."""
    settings = target.settings
    root = project.source.root if project else Path.cwd()
    pairs = settings.environment + (settings.test_environment if for_tests else ())
    need = test_requires(project, settings) + target.needs.test if for_tests else target.needs.build
    variables = client_variables(
        pairs + _as_pairs(need), settings.environment_pass, settings.package
    )
    tables = project.uv_tables if project else []
    options = _uv_options(variables, tables)
    said = [
        uv.in_variables(variables.values, _ENVIRONMENT, root),
        pip.in_variables(variables.values, _ENVIRONMENT, root),
        *(table.indexes for table in tables),
    ]
    bound = uv_sources(project, target) if project and not options["no-sources"] else UvSources()
    index_for = _index_for(settings)
    indexes = _named_indexes(settings, said, bound, set(index_for.values()))
    _require_known(index_for, indexes)
    defaults = [each.default for each in said if each.default]
    find_links = [_find_links_url(link, root) for link in settings.find_links]
    find_links += [url for each in said for url in each.find_links]
    remember_logins(
        [*indexes, *defaults, *map(Index, find_links)], {**os.environ, **variables.values}
    )
    notes = [*variables.notes, *bound.notes, *_unfollowed(tables)]
    sources = Sources(
        indexes=indexes,
        default=_default(said),
        find_links=tuple(map(without_login, _existing(find_links, said, notes))),
        index_for=index_for,
        bindings=bound.bindings,
        urls=bound.urls,
        files=tuple(
            url for each in said for url in each.constraint_files + each.build_constraint_files
        ),
        mirrored=tuple(
            index.name
            for index in indexes
            if is_pypi(index) and index.name not in dict(settings.index)
        ),
        wheels_only=_wheels_only(variables, options),
        pre=settings.pre or options["prerelease"] == "allow",
        uv_options={key: options[key] for key in _PASSED_TO_UV if options.get(key)},
        home=project.source if project else None,
    )
    sources = _with_constraints(sources, said, tables, notes, for_tests=for_tests)
    declared = (variables.written, _places(tables, root), bool(settings.find_links))
    return replace(sources, declared=digest(declared) if any(declared) else "", notes=tuple(notes))


def _as_pairs(need: Need) -> Pairs:
    """pip's options add to the variables that do the same."""
    entries = (entry.replace("$", "\\$").partition("=") for entry in need.variables)
    is_single = ("PIP_PRE", "UV_INDEX_STRATEGY")
    return tuple(
        (name, value if name in is_single else f"${{{name}}} {value}") for name, _, value in entries
    )


def _uv_options(variables: ClientVariables, tables: Sequence[UvTable]) -> dict[str, Any]:
    options: dict[str, Any] = {"no-sources": False, "prerelease": ""}
    for table in reversed(tables):
        options |= table.values
    for key in ("index-strategy", "prerelease"):
        options[key] = variables.values.get(uv.variable_of(key)) or options.get(key)
    if is_true(variables.values.get("PIP_PRE")):
        options["prerelease"] = "allow"
    if is_true(variables.values.get("UV_NO_SOURCES") or os.environ.get("UV_NO_SOURCES")):
        options["no-sources"] = True
    return options


def _wheels_only(variables: ClientVariables, options: Mapping[str, Any]) -> tuple[str, ...]:
    names = variables.values.get("PIP_ONLY_BINARY", "").replace(",", " ").split()
    names += variables.values.get("UV_NO_BUILD_PACKAGE", "").split()
    names += [
        str(name) for key in ("no-build-package", "only-binary") for name in options.get(key, [])
    ]
    if options.get("no-build") or is_true(variables.values.get("UV_NO_BUILD")):
        names.append(ALL)
    return tuple(map(canonicalize_name, names))


def _index_for(settings: Settings) -> dict[str, str]:
    return {str(canonicalize_name(package)): index for package, index in settings.index_for}


def _named_indexes(
    settings: Settings, said: Sequence[IndexSettings], bound: UvSources, explicit: set[str]
) -> tuple[Index, ...]:
    """Of two with one name the first counts, so `--index` can give a project's index a new URL."""
    theirs = [index for each in said for index in each.extra]
    explicit = explicit | {index.name for index in theirs if index.explicit}
    own = [
        Index(as_url(url, Path()), name, explicit=name in explicit) for name, url in settings.index
    ]
    # A package can be bound to the default index too, to keep it from the others.
    defaults = (replace(each.default, explicit=True) for each in said if each.default)
    wanted = {*explicit, *bound.bindings.values()}
    found = [*own, *theirs, *(index for index in defaults if index.name in wanted), *bound.indexes]
    by_name: dict[str, Index] = {}
    for index in found:
        unnamed = sum(name.startswith("extra-") for name in by_name)
        name = index.name or f"extra-{unnamed + 1}"
        if index.name or not is_pypi(index):
            by_name.setdefault(name, replace(index, name=name))
    return tuple(by_name.values())


def _require_known(index_for: Mapping[str, str], indexes: Sequence[Index]) -> None:
    names = [index.name for index in indexes]
    for package, name in index_for.items():
        if name not in names:
            hint = nearest(name, names) or "add it to the `index` table"
            raise UsageError(f"index-for: {package} names the unknown index {name}", hint)


def _default(said: Sequence[IndexSettings]) -> tuple[Index, ...] | None:
    """Where a project names PyPI, the machine's mirror of it will do."""
    if any(each.no_index for each in said):
        return ()
    index = next((each.default for each in said if each.default), None)
    if index and index.explicit:
        return ()
    return (index,) if index and not is_pypi(index) else None


def _find_links_url(location: str, root: Path) -> str:
    """A path on the command line is often relative to where one stands."""
    from_here = not os.path.exists(root / location) and os.path.exists(location)
    return as_url(location, Path.cwd() if from_here else root)


def _existing(urls: list[str], said: Sequence[IndexSettings], notes: list[str]) -> Iterator[str]:
    """pip passes over a missing folder, which a hook may have been meant to fill."""
    of_clients = {url for each in said for url in each.find_links}
    for url in dict.fromkeys(urls):
        path = local_path(url)
        if url in of_clients and path and not path.exists():
            notes.append(f"not using the find-links {path}: it does not exist")
        else:
            yield url


def _with_constraints(
    sources: Sources,
    said: Sequence[IndexSettings],
    tables: Sequence[UvTable],
    notes: list[str],
    *,
    for_tests: bool,
) -> Sources:
    def listed(key: str) -> tuple[str, ...]:
        entries = [entry for table in tables for entry in table.values.get(key, [])]
        if not all(isinstance(entry, str) for entry in entries):
            notes.append(f"not following the tables in uv's {key}, but only its requirements")
        return tuple(entry for entry in entries if isinstance(entry, str))

    everywhere = _read_constraints((url for each in said for url in each.constraint_files), notes)
    files = (url for each in said for url in each.build_constraint_files)
    build = everywhere + _read_constraints(files, notes) + listed("build-constraint-dependencies")
    if not for_tests:
        return replace(sources, constraints=build, build_constraints=build)
    return replace(
        sources,
        constraints=everywhere + listed("constraint-dependencies"),
        build_constraints=build,
        overrides=listed("override-dependencies"),
        excludes=tuple(map(canonicalize_name, listed("exclude-dependencies"))),
    )


def _read_constraints(urls: Iterable[str], notes: list[str]) -> tuple[str, ...]:
    lines = []
    for url in urls:
        path = local_path(url)
        if path is None:
            logins.remember(url)
            lines.append(f"-c {url}")  # the resolver fetches it
        elif path.is_file():
            file = read_constraints(path)
            lines += file.requirements + file.constraints
            notes += [f"not following {option} in {path.name}" for option in file.options]
        elif str(path) != os.devnull:
            notes.append(f"not following the constraints in {path}: it does not exist")
    return tuple(lines)


def _unfollowed(tables: Sequence[UvTable]) -> Iterator[str]:
    for table in tables:
        for key, remedy in _NOT_FOLLOWED.items():
            if table.values.get(key) not in (None, False, [], "highest"):
                yield f"not following {key} in {table.origin}{remedy}"
        if replace(table.indexes.connection, keyring="") != Connection():
            yield (
                f"not following the proxy and TLS keys in {table.origin}; set them "
                "in the machine's uv.toml"
            )


def _places(tables: Sequence[UvTable], root: Path) -> list[str]:
    """Where uv's tables have any package looked for, in words that hold in every checkout."""
    places = []
    for said in (table.indexes for table in tables):
        indexes = [
            *(each for each in said.extra if not each.explicit),
            *map(Index, said.find_links),
        ]
        for index in filter(None, (*indexes, said.default)):
            if not is_pypi(index):
                places.append(portable(index.url, root))
        if said.no_index:
            places.append("no-index")
    return places
