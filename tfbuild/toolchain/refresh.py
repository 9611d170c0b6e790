"""Solves the default pins anew: `python -m tfbuild.toolchain.refresh`, or `make pins`."""

from collections.abc import Iterator

from tfbuild import events
from tfbuild.cache import Cache, default_root
from tfbuild.errors import UsageError
from tfbuild.files import write_atomically
from tfbuild.network import Network
from tfbuild.platforms import CPUS, GLIBCS, PYTHONS, Platform, Python
from tfbuild.settings.model import Settings
from tfbuild.toolchain import sets
from tfbuild.toolchain.cuda import DEFAULT_MINORS
from tfbuild.toolchain.packages import SHIPPED_PINS, PackageSet, PinTable, render_pins
from tfbuild.toolchain.solve import solve

_HOST = "x86_64"


def default_sets() -> Iterator[PackageSet]:
    yield from (sets.sandbox(_HOST), sets.shell(_HOST), sets.tools(_HOST), sets.emulator(_HOST))
    yield from (sets.cuda_compiler(version, _HOST) for version in DEFAULT_MINORS.values())
    for arch in CPUS:
        yield from (sets.python(Python(name), arch) for name in PYTHONS)
        yield from (sets.cuda_libraries(version, (), arch) for version in DEFAULT_MINORS.values())
        for platform in (Platform(arch, glibc) for glibc in GLIBCS):
            yield from (sets.system(platform), sets.gcc(Settings.gcc, platform, _HOST))


def refresh() -> None:
    table: PinTable = {}
    with Cache(default_root()) as cache:
        for wanted in default_sets():
            try:
                table[wanted.name] = solve(wanted, cache, Network())
            except UsageError as error:
                if wanted.arch == _HOST:
                    raise
                events.warn(f"left unpinned: {error.message}")
    write_atomically(SHIPPED_PINS, render_pins(table, "make pins"))


if __name__ == "__main__":
    with events.listening(lambda event: print(*event) if event.kind != "end" else None):
        refresh()
