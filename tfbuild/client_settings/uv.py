"""uv.toml, `[tool.uv]`, and UV_* variables."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tfbuild.client_settings import model
from tfbuild.client_settings.model import Connection, Index, IndexSettings, as_url
from tfbuild.errors import UsageError
from tfbuild.util.text import read_toml

T = TypeVar("T")
_INDEX_OPTIONS = ("authenticate", "ignore-error-codes", "cache-control", "exclude-newer")


class _IndexTable(msgspec.Struct):
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    format: str = "simple"


class _Table(msgspec.Struct, rename="kebab"):
    index: list[_IndexTable] = []
    index_url: str = ""
    extra_index_url: list[str] = []
    find_links: list[str] = []
    no_index: bool = False
    keyring_provider: str = ""
    allow_insecure_host: list[str] = []
    trusted_host: list[str] = []
    http_proxy: str = ""
    https_proxy: str = ""
    no_proxy: list[str] = []


def convert(table: object, shape: type[T], origin: str) -> T:
    """Raises UsageError, which names the key, if the table does not have this shape."""
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        raise UsageError(f"{origin}: {error}", "correct it; uv refuses it too") from None


def with_pip_table(table: Mapping[str, Any], origin: str) -> dict[str, Any]:
    """As `uv pip` sees it: its own table wins."""
    inner = convert(table.get("pip", {}), dict[str, Any], f"{origin} pip")
    merged = {**table, **inner}
    for key, value in table.items():
        if isinstance(value, list) and isinstance(inner.get(key), list):
            merged[key] = inner[key] + value
    return merged


def in_table(table: Mapping[str, Any], origin: str, folder: Path) -> IndexSettings:
    """Relative paths start from `folder`."""
    table = with_pip_table(table, origin)
    read = convert(table, _Table, origin)
    defaults = []
    extra = []
    for each, raw in zip(read.index, table.get("index", []), strict=True):
        options = {key: raw[key] for key in _INDEX_OPTIONS if key in raw}
        index = Index(
            as_url(each.url, folder), each.name, each.format == "flat", each.explicit, options
        )
        if each.default:
            defaults.append(index)
        else:
            extra.append(index)
    if read.index_url:
        defaults.append(Index(as_url(read.index_url, folder)))
    extra += [Index(as_url(url, folder)) for url in read.extra_index_url]
    proxies = {"http": read.http_proxy, "https": read.https_proxy}
    return IndexSettings(
        origin,
        default=defaults[0] if defaults else None,
        extra=tuple(extra),
        find_links=tuple(as_url(link, folder) for link in read.find_links),
        no_index=read.no_index,
        connection=Connection(
            proxies={scheme: url for scheme, url in proxies.items() if url},
            no_proxy=",".join(read.no_proxy),
            insecure_hosts=(*read.allow_insecure_host, *read.trusted_host),
            keyring=read.keyring_provider,
        ),
    )


def in_variables(variables: Mapping[str, str], origin: str, folder: Path) -> IndexSettings:
    """Relative paths start from `folder`."""

    def words(name: str) -> list[str]:
        return variables.get(name, "").split()

    def index(text: str) -> Index:
        name, url = re.fullmatch(r"(?:([\w.-]+)=)?(.*)", text).groups("")  # type: ignore[union-attr]
        return Index(as_url(url, folder), name)

    default = words("UV_DEFAULT_INDEX") + words("UV_INDEX_URL")
    find_links = variables.get("UV_FIND_LINKS", "").split(",")
    return IndexSettings(
        origin,
        default=index(default[0]) if default else None,
        extra=tuple(map(index, words("UV_INDEX") + words("UV_EXTRA_INDEX_URL"))),
        find_links=tuple(as_url(link.strip(), folder) for link in find_links if link.strip()),
        constraint_files=tuple(as_url(each, folder) for each in words("UV_CONSTRAINT")),
        build_constraint_files=tuple(as_url(each, folder) for each in words("UV_BUILD_CONSTRAINT")),
        connection=Connection(
            client_certificate=tuple(filter(None, [variables.get("SSL_CLIENT_CERT")])),
            insecure_hosts=tuple(words("UV_INSECURE_HOST")),
            keyring=variables.get("UV_KEYRING_PROVIDER", ""),
        ),
    )


def in_files() -> list[IndexSettings]:
    """This machine's files, from highest precedence to lowest."""
    return [in_table(read_toml(path), str(path), path.parent) for path in _files()]


def _files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return model.readable([Path(chosen)])
    if model.is_true(os.environ.get("UV_NO_CONFIG")):
        return []
    user = model.readable([model.user_config_folder() / "uv/uv.toml"])
    if model.is_true(os.environ.get("UV_NO_SYSTEM_CONFIG")):
        return user
    folders = [*model.system_config_folders(), Path("/etc")]
    return user + model.readable([folder / "uv/uv.toml" for folder in folders])[:1]


def variable_of(key: str) -> str:
    """The variable that sets a key of uv.toml."""
    return "UV_" + key.upper().replace("-", "_")


def login_variables(index_name: str) -> tuple[str, str]:
    """The names of the variables that hold an index's user name and password."""
    stem = re.sub(r"[^A-Z0-9]", "_", index_name.upper())
    return f"UV_INDEX_{stem}_USERNAME", f"UV_INDEX_{stem}_PASSWORD"
