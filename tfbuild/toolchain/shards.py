"""The part of a channel's list that one solve needs, from its shards (CEP 16).

A sharded channel has an index of names, and a file for each name. Following the dependencies from
there fetches a small part of the whole list.
"""

import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import msgspec

from tfbuild.errors import Error
from tfbuild.network import fetch
from tfbuild.network.downloads import local_path, read_page
from tfbuild.toolchain.channel import Channel
from tfbuild.util import events
from tfbuild.util.once import Once
from tfbuild.util.zstd import zstd

_INDEX = "repodata_shards.msgpack.zst"
_CONNECTIONS = 16
_TABLES = ("packages", "packages.conda")
_NAME = re.compile(r"(?:.*::)?\s*([\w.-]+)")
_once = Once()

Records = dict[str, dict[str, Any]]  # by file name


class _Info(msgspec.Struct):
    shards_base_url: str = ""


class _Index(msgspec.Struct):
    info: _Info
    shards: dict[str, bytes]  # each name's sha256


class _Shard(msgspec.Struct):
    packages: Records = {}
    conda_packages: Records = msgspec.field(default={}, name="packages.conda")
    removed: list[str] = []


def sharded_repodata(
    channel: Channel, mirror: str, subdirs: Sequence[str], specs: Iterable[str], *, deep: bool
) -> dict[str, Path] | None:
    """By subdir, a list with these packages, and if `deep` with all that they may depend on.

    None unless every subdir has sound shards. A mirror may well have the index and not the rest.
    """
    if channel.network.offline or local_path(mirror):
        return None
    try:
        indexes = {subdir: _index(channel, f"{mirror}{subdir}/") for subdir in subdirs}
        if None in indexes.values():
            return None
        found = _follow(channel, mirror, indexes, set(map(_name_in, specs)), deep)
    except (Error, zstd.ZstdError, msgspec.DecodeError, TypeError) as error:
        events.emit("detail", "", f"not using the channel's shards: {error}")
        return None
    folder = channel.cache.folder()
    for subdir, shards in found.items():
        (folder / subdir).write_bytes(_as_repodata(subdir, shards))
    return {subdir: folder / subdir for subdir in found}


def _index(channel: Channel, subdir_url: str) -> _Index | None:
    def read() -> _Index | None:
        page = read_page(subdir_url + _INDEX, "*/*", channel.connection)
        return msgspec.msgpack.decode(zstd.decompress(page.body), type=_Index) if page else None

    return _once((channel.cache.run_folder, subdir_url), read)


def _follow(
    channel: Channel, mirror: str, indexes: dict[str, Any], names: set[str], deep: bool
) -> dict[str, list[_Shard]]:
    found: dict[str, list[_Shard]] = {subdir: [] for subdir in indexes}
    seen: set[str] = set()
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        while new := names - seen:
            seen |= new
            for subdir, index in indexes.items():
                read = partial(_shard, channel, f"{mirror}{subdir}/", index)
                shards = list(pool.map(read, sorted(new & index.shards.keys())))
                found[subdir] += shards
                if deep:
                    names |= {name for shard in shards for name in _dependencies(shard)}
    return found


def _shard(channel: Channel, subdir_url: str, index: _Index, name: str) -> _Shard:
    """It is named by its hash, so the cache keeps it like any download."""
    sha256 = index.shards[name].hex()
    base = urljoin(subdir_url, index.info.shards_base_url or ".").rstrip("/") + "/"
    if not base.startswith(subdir_url):
        raise Error("they are on another server than the mirror")
    path = fetch(
        f"{base}{sha256}.msgpack.zst",
        sha256,
        channel.cache,
        channel.network,
        vanished="",
        connection=channel.connection,
        name="shard.msgpack.zst",
    )
    return msgspec.msgpack.decode(zstd.decompress(path.read_bytes()), type=_Shard)


def _dependencies(shard: _Shard) -> set[str]:
    records = (*shard.packages.values(), *shard.conda_packages.values())
    specs = {spec for record in records for spec in record.get("depends") or ()}
    return set(map(_name_in, specs))


def _name_in(spec: str) -> str:
    found = _NAME.match(spec)
    return found[1].lower() if found else ""


def _as_repodata(subdir: str, shards: list[_Shard]) -> bytes:
    tables: dict[str, Records] = {table: {} for table in _TABLES}
    for shard in shards:
        for table, records in zip(_TABLES, (shard.packages, shard.conda_packages), strict=True):
            for file in records.keys() - set(shard.removed):
                tables[table][file] = {key: _plain(value) for key, value in records[file].items()}
    return msgspec.json.encode({"info": {"subdir": subdir}, **tables}, order="deterministic")


def _plain(value: object) -> object:
    """Shards have their hashes as bytes."""
    return value.hex() if isinstance(value, bytes) else value
