"""The files that a target's sources have for a package, and their hashes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from tfbuild.archives import SUFFIXES
from tfbuild.client_settings import python
from tfbuild.client_settings.model import Index
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.indexes.simple_api import File, files_of, flat_files
from tfbuild.locks.pin import FIND_LINKS, Pin
from tfbuild.locks.sources import Sources
from tfbuild.network import fetch, offline_error
from tfbuild.network.downloads import OtherBytes, fetch_unpinned, local_path
from tfbuild.plan import Target
from tfbuild.platforms import Platform, Python, version_tuple
from tfbuild.util.digests import sha256_of

VANISHED = "if a pinned file has left the index, run `tfbuild lock --upgrade-package NAME`"

_Selector = Callable[[Iterable[tuple[File, frozenset[tags.Tag]]]], Iterator[File]]


class Listings:
    """Each page is read once in a run."""

    def __init__(self, machine: Machine, target: Target, sources: Sources) -> None:
        self._machine = machine
        self._target = target
        self._sources = sources

    def in_find_links(self) -> list[File]:
        def listed(url: str) -> list[File]:
            self._require_reachable(url, "the list of find-links")
            return self._machine.once(("flat", url), lambda: flat_files(url))

        return [file for url in self._sources.find_links for file in listed(url)]

    def first_with(self, package: str) -> tuple[str, list[File]]:
        """The name of the index that a package comes from, and all of its files there."""
        sources = self._sources
        network = self._machine.network
        bound = sources.index_for.get(package) or sources.bindings.get(package)
        for index in sources.all_indexes(network):
            is_searched = index.name == bound if bound else not index.explicit
            if is_searched and (files := self._on(index, package)) is not None:
                return index.name if index in sources.named_indexes(network) else "", files
        return "", []

    def of(self, pin: Pin) -> list[File]:
        """The files of the pinned version, where it was pinned from."""
        if pin.index == FIND_LINKS:
            require_find_links(pin, self._sources)
            files = [file for file in self.in_find_links() if file.project == pin.name]
        else:
            indexes = self._sources.indexes_of(pin, self._machine.network)
            files = next(filter(None, (self._on(index, pin.name) for index in indexes)), [])
        return [file for file in files if version_of(file.version) == version_of(pin.version)]

    def _on(self, index: Index, package: str) -> list[File] | None:
        self._require_reachable(index.url, f"the list of {package}'s files")
        key = ("files", index.address, package)
        return self._machine.once(key, lambda: files_of(index, package))

    def _require_reachable(self, url: str, what: str) -> None:
        if self._machine.network.offline and not local_path(url):
            raise offline_error(what)

    def wheels_in_use(self, files: Iterable[File]) -> list[File]:
        """Those for the target, and those for this machine, which a cross build installs too."""
        target = self._target
        platforms = (target.platform, target.platform.for_python(self._machine.host))
        return [
            file
            for file in files
            if any(best_wheel([file], target.python, one) for one in platforms)
        ]

    def hashes_of(self, files: Sequence[File]) -> tuple[str, ...]:
        """Every sha256 that is listed. A wheel in use that has none is fetched and hashed."""
        known = [file for file in files if file.sha256] + self.wheels_in_use(files)
        return tuple(sorted({f"sha256:{self.sha256_of(file)}" for file in known}))

    def sha256_of(self, file: File) -> str:
        machine = self._machine

        def compute() -> str:
            if path := local_path(file.url):
                return sha256_of(path)
            connection = python.connection()
            return fetch_unpinned(file.url, machine.cache, machine.network, connection, file.md5)

        return file.sha256 or machine.once(("sha256", file.url), compute)

    def fetch(self, file: File) -> Path:
        """Its present bytes. A local file is not copied."""
        return local_path(file.url) or fetch_pinned(self._machine, file.url, self.sha256_of(file))


def fetch_pinned(machine: Machine, url: str, sha256: str) -> Path:
    """A Python package's file, by its hash."""
    cache = machine.cache
    network = machine.network
    connection = python.connection()
    try:
        return fetch(url, sha256, cache, network, vanished=VANISHED, connection=connection)
    except OtherBytes as error:
        hint = "only if you trust the new file, run `tfbuild lock --upgrade-package NAME`"
        raise Error(error.message, hint) from None


def require_find_links(pin: Pin, sources: Sources) -> None:
    if not sources.find_links:
        message = f"{pin.name} is locked from find-links, which is not set"
        raise UsageError(message, "pass --find-links DIR")


def version_of(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def is_sdist(file: File) -> bool:
    return file.name.endswith(SUFFIXES) and not file.name.endswith(".whl")


def best_wheel(files: Iterable[File], python: Python, platform: Platform) -> File | None:
    """The one that an installer would take."""
    wheels = []
    for file in files:
        with suppress(InvalidWheelFilename, InvalidVersion):
            wheels.append((file, parse_wheel_filename(file.name)[3]))
    return next(_selector(python, platform)(wheels), None)


@cache
def _selector(python: Python, platform: Platform) -> _Selector:
    platforms = platform.installable_tags
    version = version_tuple(python.version)
    supported = (
        *tags.cpython_tags(version, [python.abi], platforms),
        *tags.compatible_tags(version, python.abi.removesuffix("t"), platforms),
    )
    return tags.create_compatible_tags_selector(supported)
