"""Where cargo's own files and variables say that crates come from."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tfbuild.client_settings import model
from tfbuild.client_settings.model import Connection
from tfbuild.errors import UsageError
from tfbuild.util.redaction import register
from tfbuild.util.text import read_toml_1_1, table_at

CRATES_IO = "crates-io"
CRATES_IO_SOURCE = "registry+https://github.com/rust-lang/crates.io-index"  # as locks name it
_CRATES_IO_INDEX = "sparse+https://index.crates.io/"
_FOLDER_KINDS = ("directory", "local-registry")
_VARIABLE = re.compile(r"CARGO_REGISTRIES_(\w+)_(INDEX|TOKEN)")


@dataclass(frozen=True)
class Origin:
    """Where a source's crates really are, after every `replace-with`."""

    kind: str  # registry, git, directory or local-registry
    location: str  # an index's URL, with `sparse+` if it is no git repository; or a folder


@dataclass
class CargoSettings:
    """The tables `source`, `registries` and `http`."""

    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    registries: dict[str, dict[str, Any]] = field(default_factory=dict)
    http: dict[str, Any] = field(default_factory=dict)

    @property
    def indexes(self) -> dict[str, str]:
        """By the registry's name."""
        entries = self.registries.items()
        return {name: str(entry["index"]) for name, entry in entries if "index" in entry}

    def name_of(self, source: str) -> str | None:
        """What these settings call a source of Cargo.lock."""
        if source == CRATES_IO_SOURCE:
            return CRATES_IO
        wanted = _comparable(source_table(source))
        return next(
            (name for name, each in self.sources.items() if _comparable(each) == wanted), None
        )

    def origin_of(self, source: str) -> Origin:
        name = self.name_of(source)
        seen = set()
        table = self.sources.get(name or "", {})
        if "replace-with" not in table:
            table = source_table(source)
        while "replace-with" in table:
            name = str(table["replace-with"])
            if name in seen or name not in {*self.sources, *self.indexes, CRATES_IO}:
                hint = "correct replace-with in cargo's config.toml"
                raise UsageError(f"cargo's source {name} is undefined, or replaces itself", hint)
            seen.add(name)
            table = self.sources.get(name) or {"registry": self.indexes.get(name, _CRATES_IO_INDEX)}
        for kind in (*_FOLDER_KINDS, "registry", "git"):
            if kind in table:
                return Origin(kind, str(table[kind]))
        raise UsageError(f"cargo's source {name} has no location", "give it a `registry`")

    def token_for(self, index: str) -> str:
        names = (name for name, url in self.indexes.items() if url.rstrip("/") == index.rstrip("/"))
        return next(
            filter(None, (str(self.registries[name].get("token", "")) for name in names)), ""
        )

    @property
    def connection(self) -> Connection:
        proxy = str(self.http.get("proxy", ""))
        return Connection(
            proxies=dict.fromkeys(("http", "https"), proxy) if proxy else {},
            certificates=(str(self.http["cainfo"]),) if "cainfo" in self.http else (),
            timeout=model.seconds(self.http.get("timeout")),
        )


def source_table(source: str) -> dict[str, str]:
    """A source of Cargo.lock, as an entry of `[source]`."""
    if source == CRATES_IO_SOURCE:
        return {"registry": _CRATES_IO_INDEX}
    if not source.startswith("git+"):
        return {"registry": source.removeprefix("registry+")}
    repository, _, query = source.removeprefix("git+").partition("#")[0].partition("?")
    key, _, reference = query.partition("=")
    return {"git": repository} | ({key: unquote(reference)} if key else {})


def _comparable(table: dict[str, Any]) -> dict[str, str]:
    keys = ("registry", "git", "branch", "tag", "rev")
    return {key: str(table[key]).rstrip("/").removesuffix(".git") for key in keys if key in table}


def read_settings(folder: Path | None = None) -> CargoSettings:
    """As cargo would read them in `folder`. Without one, only the user's count."""
    home = Path(os.environ.get("CARGO_HOME") or model.home() / ".cargo")
    above = reversed((folder, *folder.parents)) if folder else ()
    files = [_file(each, "config") for each in (home, *(each / ".cargo" for each in above))]
    settings = CargoSettings()
    for path in filter(None, [*files, _file(home, "credentials")]):
        _add_file(settings, path)
    _add_variables(settings)
    for registry in settings.registries.values():
        register(str(registry.get("token", "")))
    return settings


def user_certificates() -> tuple[str, ...]:
    """A fault in cargo's settings must not stop a build that has no Rust."""
    try:
        return read_settings().connection.certificates
    except UsageError:
        return ()


def _file(folder: Path, stem: str) -> Path | None:
    return next(iter(model.readable([folder / stem, folder / f"{stem}.toml"])), None)


def _add_file(settings: CargoSettings, path: Path) -> None:
    def with_whole_paths(table: dict[str, Any]) -> dict[str, Any]:
        keys = table.keys() & {*_FOLDER_KINDS, "cainfo"}
        return table | {key: os.path.abspath(path.parents[1] / str(table[key])) for key in keys}

    document = read_toml_1_1(path)
    for key, merged in (("source", settings.sources), ("registries", settings.registries)):
        for name in table_at(document, key):
            merged.setdefault(name, {}).update(with_whole_paths(table_at(document, key, name)))
    settings.http |= with_whole_paths(table_at(document, "http"))


def _add_variables(settings: CargoSettings) -> None:
    for variable, value in os.environ.items():
        if found := _VARIABLE.fullmatch(variable):
            names = (each for each in settings.registries if variable_name(each) == found[1])
            name = next(names, found[1].lower().replace("_", "-"))
            settings.registries.setdefault(name, {})[found[2].lower()] = value
    for key in ("proxy", "cainfo", "timeout"):
        if value := os.environ.get(f"CARGO_HTTP_{key.upper()}", ""):
            settings.http[key] = value


def variable_name(registry: str) -> str:
    """A registry's name as it is written in cargo's variables."""
    return registry.upper().replace("-", "_")
