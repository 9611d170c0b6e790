"""Finding a set's pins: in the project's lock, among tfbuild's own, or by solving once."""

from collections.abc import Mapping
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.network import Network, offline_error
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.pin_file import read_pins, render_pins, shipped_pins
from tfbuild.toolchain.sets import PackageSet
from tfbuild.toolchain.solve import solve
from tfbuild.util.digests import digest


class Pins:
    """The packages of each set, the same for the whole run."""

    def __init__(
        self,
        cache: Cache,
        network: Network,
        locked: Mapping[str, tuple[Package, ...]] | None = None,
    ) -> None:
        self._cache = cache
        self._network = network
        self._known = dict(locked or {})

    def of(self, wanted: PackageSet) -> tuple[Package, ...]:
        """From the lock, else tfbuild's own pins, else solved and cached."""
        if wanted.name not in self._known:
            self._known[wanted.name] = shipped_pins().get(wanted.name) or self._solve_cached(wanted)
        return self._known[wanted.name]

    def _solve_cached(self, wanted: PackageSet) -> tuple[Package, ...]:
        def make(folder: Path) -> None:
            if self._network.offline:
                raise offline_error(f"the packages of {wanted.name}")
            table = {wanted.name: solve(wanted, self._cache, self._network)}
            (folder / "pins.toml").write_text(render_pins(table, "tfbuild wheel"))

        folder = self._cache.get("resolutions", digest(wanted), make)
        return read_pins(folder / "pins.toml")[0][wanted.name]
