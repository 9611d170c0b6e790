"""Making layers from packages: fetch, check, link, finish."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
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


class Store:
    """Makes layers on the host, and keeps them in the cache."""

    def __init__(self, cache: Cache, network: Network) -> None:
        self.cache = cache
        self.network = network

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
                conda.unpack(archives, folder, layer.path, scratch)
            for package in packages["debian"]:
                archive = fetch_from_debian(package, self.cache, self.network)
                debian.unpack(package, archive, folder, scratch)
            for package in packages["sdist"]:
                sdist.unpack(self._fetch_sdist(package), folder)
            if wheels := packages["wheel"]:
                option = uv.platform_option(manylinux(wheels[0].subdir, TOOLS_GLIBC))
                wheel.unpack(wheels, folder, option, self.cache, self.network)
            if layer.recipe:
                layer.recipe(folder, *layer.options, *needs)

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
