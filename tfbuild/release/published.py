"""Finding the published wheel whose users a new one is for."""

from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from tfbuild.archives import BadArchive
from tfbuild.cache import Cache
from tfbuild.client_settings import python
from tfbuild.indexes.defaults import default_indexes
from tfbuild.indexes.simple_api import File, files_of
from tfbuild.network import Network, offline_error
from tfbuild.network.downloads import fetch, fetch_unpinned
from tfbuild.wheels import reach
from tfbuild.wheels.wheel import Name, parse_name


def last_published(wheel: Path, cache: Cache, network: Network) -> Path | None:
    """The newest for the same Python and kind of machine; a final release before any other."""
    if network.offline:
        raise offline_error(f"the published files of {wheel.name}")
    new = parse_name(wheel.name)
    listed = (
        file
        for index in default_indexes(network)
        for file in files_of(index, new.distribution) or ()
    )
    alike = [(_rank(old, new), file) for file, old in _wheels(listed) if _is_like(old, new)]
    if not alike:
        return None
    _, file = max(alike, key=lambda each: each[0])
    connection = python.connection()
    sha256 = file.sha256 or fetch_unpinned(file.url, cache, network, connection, file.md5)
    path = fetch(file.url, sha256, cache, network, vanished="try again", connection=connection)
    named = cache.folder() / file.name  # the cache may have these bytes under another name
    named.symlink_to(path)
    return named


def _wheels(files: Iterator[File]) -> Iterator[tuple[File, Name]]:
    for file in files:
        if file.name.endswith(".whl") and file.yanked is None and "/" not in file.name:
            try:
                yield file, parse_name(file.name)
            except BadArchive:
                continue


def _is_like(old: Name, new: Name) -> bool:
    return Version(old.version).local == Version(new.version).local and any(
        (reach.serves_python(a, b) or reach.serves_python(b, a))
        and reach.is_same_kind(reach.system_of(a.platform), reach.system_of(b.platform))
        for a in old.tags
        for b in new.tags
    )


def _rank(old: Name, new: Name) -> tuple[bool, Version, bool, tuple[int, ...]]:
    """Within a release: one for this very Python, and the one that reaches the oldest systems."""
    version = Version(old.version)
    is_same_abi = not {tag.abi for tag in old.tags}.isdisjoint(tag.abi for tag in new.tags)
    oldest = min(reach.system_of(tag.platform).oldest for tag in old.tags)
    is_comparable = Version(new.version).is_devrelease or not version.is_prerelease
    return is_comparable, version, is_same_abi, tuple(-number for number in oldest)
