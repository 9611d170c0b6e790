"""Making layers from packages: fetch, check, link, finish."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from tfbuild import uv
from tfbuild.cache import Cache
from tfbuild.cache.disk import require_executable
from tfbuild.client_settings import python
from tfbuild.errors import Error
from tfbuild.indexes.defaults import default_indexes
from tfbuild.indexes.simple_api import files_of
from tfbuild.network import Network, fetch
from tfbuild.platforms import TOOLS_GLIBC, manylinux
from tfbuild.toolchain.channel import VANISHED, Channel
from tfbuild.toolchain.debian import fetch_from_debian
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.unpack import conda, debian, sdist, wheel
from tfbuild.util import events
from tfbuild.util.background import in_thread
from tfbuild.util.trees import remove, walk


@dataclass
class _Unpacked:
    """A folder of unpacked packages. Two CPUs' can have the same name, version and build."""

    folder: Path
    hashes: dict[str, str] = field(default_factory=dict)
    users: int = 0

    def has_room_for(self, wanted: Mapping[str, str]) -> bool:
        return all(self.hashes.get(name, sha256) == sha256 for name, sha256 in wanted.items())


class Store:
    """Makes layers on the host, and keeps them in the cache."""

    def __init__(self, cache: Cache, network: Network) -> None:
        self.cache = cache
        self.network = network
        self._lock = threading.Lock()
        self._unpacked: list[_Unpacked] = []  # that are in use

    @cached_property
    def _channel(self) -> Channel:
        return Channel(self.cache, self.network)

    def folder_of(self, layer: Layer) -> Path:
        """The layer on this machine. One with a builder needs an executor instead."""
        assert layer.builder is None
        require_executable(self.cache.root)
        return self.cache.get("layers", layer.key, lambda folder: self._make(layer, folder))

    def _make(self, layer: Layer, folder: Path) -> None:
        needs = [self.folder_of(each) for each in layer.needs]
        packages = defaultdict(list)
        for package in layer.packages:
            packages[package.kind].append(package)
        with ThreadPoolExecutor(6) as pool:
            files = pool.map(self._channel.fetch, packages["conda"])
            archives = dict(zip(packages["conda"], files, strict=True))
        with events.activity(layer.name, "install"), self.cache.scratch() as scratch:
            if archives:
                with self._unpacked_packages(archives) as unpacked:
                    conda.unpack(archives, folder, layer.path, unpacked)
            for package in packages["debian"]:
                archive = fetch_from_debian(package, self.cache, self.network)
                debian.unpack(package, archive, folder, scratch)
            for package in packages["sdist"]:
                sdist.unpack(self._fetch_sdist(package), folder)
            if wheels := packages["wheel"]:
                option = uv.platform_option(manylinux(wheels[0].subdir, TOOLS_GLIBC))
                wheel.unpack(wheels, folder, option, self.cache, self.network)
            if layer.recipe:
                before = _times_of_hard_links(folder)
                layer.recipe(folder, *layer.options, *needs)
                after = _times_of_hard_links(folder)
                is_sound = all(before.get(inode, time) == time for inode, time in after.items())
                assert is_sound, f"the recipe of {layer.name} changed a file that others share"

    @contextmanager
    def _unpacked_packages(self, packages: Iterable[Package]) -> Iterator[Path]:
        """Layers that are made side by side have many packages in common, and unpack each once."""
        wanted = {"-".join(package.parts): package.sha256 for package in packages}
        with self._lock:
            shared = next((each for each in self._unpacked if each.has_room_for(wanted)), None)
            if shared is None:
                shared = _Unpacked(self.cache.folder())
                self._unpacked.append(shared)
            shared.hashes |= wanted
            shared.users += 1
        try:
            yield shared.folder
        finally:
            with self._lock:
                shared.users -= 1
                is_last = shared.users == 0
                if is_last:
                    self._unpacked.remove(shared)
            if is_last:
                in_thread(partial(remove, shared.folder))  # on some disks that takes seconds

    def _fetch_sdist(self, package: Package) -> Path:
        url = package.file
        if not (self.network.offline or self.cache.has("downloads", package.sha256)):
            listed = (files_of(each, package.name) for each in default_indexes(self.network))
            urls = {file.name: file.url for files in listed for file in files or ()}
            if package.file not in urls:
                raise Error(f"the index has no {package.file}", "set index-url to one that has it")
            url = urls[package.file]
        return fetch(
            url,
            package.sha256,
            self.cache,
            self.network,
            vanished=VANISHED,
            connection=python.connection(),
        )


def _times_of_hard_links(folder: Path) -> dict[int, int]:
    """By inode."""
    statuses = (os.lstat(f"{folder}/{name}") for name in walk(folder))
    return {status.st_ino: status.st_mtime_ns for status in statuses if status.st_nlink > 1}
