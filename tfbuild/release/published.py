"""What an index has of a project, and which of its wheels a new one stands in for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag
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


@dataclass(frozen=True)
class Published:
    """A file on the index. An sdist has no tags."""

    file: File
    version: Version
    tags: frozenset[Tag]


def published_files(project: str, network: Network) -> list[Published]:
    """Without those that are yanked."""
    if network.offline:
        raise offline_error(f"the published files of {project}")
    listed = (file for index in default_indexes(network) for file in files_of(index, project) or ())
    found = []
    for file in listed:
        if file.yanked is None and "/" not in file.name:
            with suppress(BadArchive, ValueError):
                if file.name.endswith(".whl"):
                    found.append(Published(file, Version(file.version), parse_name(file.name).tags))
                elif file.name.endswith((".tar.gz", ".zip")):
                    found.append(Published(file, Version(file.version), frozenset()))
    return found


def latest_release(files: Sequence[Published], *, is_for_dev: bool = False) -> list[Published]:
    """The files of the newest version; a final one before any other, unless `is_for_dev`."""

    def rank(published: Published) -> tuple[bool, Version]:
        return is_for_dev or not published.version.is_prerelease, Version(published.version.public)

    newest = max(map(rank, files), default=None)
    return [published for published in files if rank(published) == newest]


def predecessor(new: Name, others: Sequence[Name], files: Sequence[Published]) -> Published | None:
    """The newest for the same Python and kind of machine. `others` are released with `new`."""
    alike = [old for old in files if _is_like(old, new)]
    alike = latest_release(alike, is_for_dev=Version(new.version).is_devrelease)
    candidates = [
        old
        for old in alike
        if _serves_all(new, old) or not any(_serves_all(other, old) for other in others)
    ]
    return max(candidates, key=lambda old: _closeness(old, new), default=None)


def missing_files(
    wheels: Sequence[Name], has_sdist: bool, files: Sequence[Published]
) -> Iterator[Published]:
    """Those of the latest release that the new one has nothing like."""
    for old in latest_release(files):
        is_kept = any(_is_like(old, new) for new in wheels) if old.tags else has_sdist
        if not is_kept:
            yield old


def download(published: Published, cache: Cache, network: Network) -> Path:
    file = published.file
    connection = python.connection()
    sha256 = file.sha256 or fetch_unpinned(file.url, cache, network, connection, file.md5)
    path = fetch(file.url, sha256, cache, network, vanished="try again", connection=connection)
    named = cache.folder() / file.name  # the cache may have these bytes under another name
    named.symlink_to(path)
    return named


def _local_parts(version: Version) -> set[str]:
    return set(version.local.split(".")) if version.local else set()


def _is_same_variant(old: Published, new: Name) -> bool:
    """A local version may name a variant, a commit, or both."""
    return _local_parts(old.version) <= _local_parts(Version(new.version))


def _is_like(old: Published, new: Name) -> bool:
    return _is_same_variant(old, new) and any(
        (reach.serves_python(a, b) or reach.serves_python(b, a))
        and reach.is_same_kind(reach.system_of(a.platform), reach.system_of(b.platform))
        for a in old.tags
        for b in new.tags
    )


def _serves_all(new: Name, old: Published) -> bool:
    """Whether every user of the old wheel can install the new one."""
    return _is_same_variant(old, new) and all(
        any(
            reach.serves_python(tag, wanted)
            and reach.serves_system(reach.system_of(tag.platform), reach.system_of(wanted.platform))
            for tag in new.tags
        )
        for wanted in old.tags
    )


def _closeness(old: Published, new: Name) -> tuple[int, bool, bool, tuple[int, ...]]:
    """The same variant, Python and CPU, and then the one that reaches the oldest systems."""
    systems = [reach.system_of(tag.platform) for tag in old.tags]
    is_same_abi = not {tag.abi for tag in old.tags}.isdisjoint(tag.abi for tag in new.tags)
    is_same_cpu = any(reach.system_of(tag.platform).cpu == systems[0].cpu for tag in new.tags)
    oldest = min(system.oldest for system in systems)
    return len(_local_parts(old.version)), is_same_abi, is_same_cpu, tuple(-part for part in oldest)
