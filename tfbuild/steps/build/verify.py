"""The verify stage, for a build's wheel or anyone's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.settings.model import Settings
from tfbuild.steps.workspace.installed_wheels import InstalledWheels
from tfbuild.toolchain.system_symbols import SystemSymbols
from tfbuild.wheels.findings import Expectations, Finding
from tfbuild.wheels.verify import verify
from tfbuild.wheels.wheel import Wheel, read_wheel


def check_wheel(
    system: SystemSymbols,
    cache: Cache,
    settings: Settings,
    path: Path,
    outside: Sequence[str] = (),
    gpus: tuple[str, ...] = (),
    suppliers: Sequence[InstalledWheels] = (),
) -> tuple[Wheel, list[Finding]]:
    """Reads and verifies a wheel. `outside` names libraries that it need not hold."""

    def supplied_exports(soname: str) -> Iterator[frozenset[str]]:
        return (table for wheels in suppliers for table in wheels.exports_through(soname))

    with cache.scratch() as scratch:
        wheel = read_wheel(path, scratch)
    expected = Expectations(
        exports_of=system.exports_if_at_hand,
        outside=(*settings.exclude, *outside),
        waive=settings.waive,
        max_size=settings.max_size,
        gpu_architectures=gpus,
        supplied_exports=supplied_exports,
        cpu_level=max(
            (level for level in settings.cpu_level if level.startswith("x86")), default=""
        ),
    )
    return wheel, verify(wheel, expected)
