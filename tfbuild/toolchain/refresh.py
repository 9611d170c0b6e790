"""Solves the default pins anew: `python -m tfbuild.toolchain.refresh`, or `make pins`."""

from itertools import product

from packaging.specifiers import SpecifierSet

from tfbuild.cache import Cache, default_root
from tfbuild.errors import UsageError
from tfbuild.files import write_atomically
from tfbuild.network import Network
from tfbuild.plan import plan
from tfbuild.platforms import CPUS, GLIBCS
from tfbuild.settings.readers import read_table
from tfbuild.toolchain.packages import DEBIAN
from tfbuild.toolchain.pin_file import SHIPPED_PINS, render_pins, shipped_pins
from tfbuild.toolchain.sets import PackageSet
from tfbuild.toolchain.solve import solve
from tfbuild.toolchain.toolchain import outline, package_sets
from tfbuild.util import events

_HOST = "x86_64"
_PARTS: tuple[dict[str, object], ...] = (
    {"cuda": ["none", "12", "13"]},
    {"language": ["rust", "fortran"], "compiler": "clang"},
)
_MUSL: dict[str, object] = {"libc": "musl", "language": "rust"}


def default_sets() -> list[PackageSet]:
    """Those of every target that leaves the toolchain's other settings at their defaults."""
    sets: dict[str, PackageSet] = {}
    matrices = [{"glibc": glibc, **parts} for glibc, parts in product(GLIBCS, _PARTS)]
    for matrix in (*matrices, _MUSL):
        config = read_table({"arch": list(CPUS), **matrix}, "the default matrix")
        for target in plan(config, SpecifierSet(), _HOST):
            on_demand = outline(target, _HOST).on_demand.values()
            wanted = package_sets(target, _HOST) + [s for layer in on_demand for s in layer.sets]
            sets |= {each.name: each for each in wanted}
    return list(sets.values())


def refresh() -> None:
    # Debian's are moved by hand, and some are in no target's roots.
    table = {name: pins for name, pins in shipped_pins().items() if pins[0].channel == DEBIAN}
    with Cache(default_root()) as cache:
        for wanted in default_sets():
            try:
                table[wanted.name] = solve(wanted, cache, Network())
            except UsageError as error:
                if wanted.arch == _HOST:
                    raise
                events.warn(f"left unpinned: {error.message}")
    write_atomically(SHIPPED_PINS, render_pins(table, "make pins"))


def _show(event: events.Event) -> None:
    if event.kind != "end":
        print(*event)


if __name__ == "__main__":
    with events.listening(_show):
        refresh()
