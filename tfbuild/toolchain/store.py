"""Making layers from packages: fetch, check, link, finish."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tfbuild import disk, events, uv
from tfbuild.archives import extract
from tfbuild.cache import Cache
from tfbuild.errors import Error
from tfbuild.installing import install_wheels
from tfbuild.network import Network, fetch
from tfbuild.platforms import Platform
from tfbuild.simple_index import list_files, pypi_index
from tfbuild.toolchain import provenance
from tfbuild.toolchain.packages import PYPI, SOURCE, Package
from tfbuild.toolchain.recipes.cuda import WHEELS_FOLDER
from tfbuild.toolchain.root import Layer
from tfbuild.toolchain.sets import TOOLS_GLIBC
from tfbuild.toolchain.solve import channel_url
from tfbuild.trees import remove

_VANISHED = "the pinned file is gone; run `tfbuild lock --upgrade`, or use a mirror that has it"


class Store:
    def __init__(self, cache: Cache, network: Network) -> None:
        self.cache, self.network = cache, network

    def folder_of(self, layer: Layer) -> Path:
        """The layer on this machine. One with a builder needs an executor instead."""
        assert layer.builder is None
        return self.cache.get("layers", layer.key, lambda folder: self._make(layer, folder))

    def _make(self, layer: Layer, folder: Path) -> None:
        needs = [self.folder_of(each) for each in layer.needs]
        packages = [package for pinned in layer.packages.values() for package in pinned]
        conda = [package for package in packages if package.channel != PYPI]
        with ThreadPoolExecutor(6) as pool:
            archives = list(pool.map(self._fetch, conda))
        with events.activity(layer.name, "install"), self.cache.scratch() as unpacked:
            if conda:
                _link(dict(zip(conda, archives, strict=True)), folder, layer.path, unpacked)
                provenance.record_conda(folder, conda, unpacked)
                remove(folder / "conda-meta")  # it names this machine's folders
            for sdist in (package for package in packages if package.subdir == SOURCE):
                extract(self._fetch_sdist(sdist), folder)
            if wheels := [package for package in packages if package.file.endswith(".whl")]:
                self._install_wheels(wheels, folder / WHEELS_FOLDER, unpacked)
                provenance.record_wheels(folder, WHEELS_FOLDER, wheels)
            if layer.recipe:
                layer.recipe(folder, *layer.options, *needs)

    def _fetch(self, package: Package) -> Path:
        url = f"{channel_url(package.channel, self.network)}/{package.subdir}/{package.file}"
        return fetch(url, package.sha256, self.cache, self.network, vanished=_VANISHED)

    def _fetch_sdist(self, package: Package) -> Path:
        url = package.file
        if not (self.network.offline or self.cache.has("downloads", package.sha256)):
            files = list_files(uv.default_index(self.network) or pypi_index(), package.name)
            if package.file not in files:
                raise Error(f"the index has no {package.file}", "set index-url to one that has it")
            url = files[package.file]
        return fetch(url, package.sha256, self.cache, self.network, vanished=_VANISHED)

    def _install_wheels(self, wheels: list[Package], folder: Path, scratch: Path) -> None:
        lines = (f"{each.name}=={each.version} --hash=sha256:{each.sha256}\n" for each in wheels)
        (scratch / "wheels.txt").write_text("".join(lines))
        arguments = ["-r", "wheels.txt", "--python", sys.executable]
        arguments.append(uv.platform_option(Platform(wheels[0].subdir, TOOLS_GLIBC)))
        what = "install " + ", ".join(each.file for each in wheels)
        install_wheels(
            arguments,
            ("--target", folder),
            cache=self.cache,
            network=self.network,
            cwd=scratch,
            what=what,
        )


def _link(archives: dict[Package, Path], folder: Path, prefix: str, unpacked: Path) -> None:
    import rattler

    def record(package: Package, archive: Path) -> Any:
        name, version, build = package.parts
        facts = rattler.PackageRecord(
            name,
            version,
            rattler.BuildString(build),
            0,
            package.subdir,
            sha256=bytes.fromhex(package.sha256),
        )
        return rattler.RepoDataRecord(
            facts, package.file, archive.as_uri(), archive.parent.as_uri()
        )

    installing = rattler.install(
        [record(*pair) for pair in archives.items()],
        folder,
        cache_dir=unpacked,
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=prefix,
    )
    try:
        asyncio.run(installing)
    except Exception as error:  # rattler's exceptions share no base class
        hint = disk.FULL_CACHE_HINT if disk.FULL.search(str(error)) else ""
        raise Error(f"cannot install packages for {prefix}: {error}", hint) from None
