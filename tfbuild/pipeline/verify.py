"""The verify stage, and the system symbols that verifying any wheel needs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tfbuild.archives import BadArchive
from tfbuild.machine import Machine
from tfbuild.platforms import CPUS, GLIBCS, PYTHONS, Platform, Python, version_tuple
from tfbuild.settings.model import Settings
from tfbuild.toolchain.pin_file import shipped_pins
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.elf import read_elf
from tfbuild.wheels.findings import Expectations, Finding, error, waived
from tfbuild.wheels.verify import verify
from tfbuild.wheels.wheel import Wheel, read_wheel


def check_wheel(
    machine: Machine,
    settings: Settings,
    path: Path,
    outside: Sequence[str] = (),
    gpus: tuple[str, ...] = (),
) -> tuple[Wheel, list[Finding]]:
    """Reads and verifies a wheel. `outside` names libraries that it need not hold."""
    with machine.cache.scratch() as scratch:
        wheel = read_wheel(path, scratch)
    expected = Expectations(
        exports_of=partial(_exports_of, machine),
        outside=(*settings.exclude, *outside),
        waive=settings.waive,
        max_size=settings.max_size,
        gpu_architectures=gpus,
        cpu_level=max(
            (level for level in settings.cpu_level if level.startswith("x86")), default=""
        ),
    )
    return wheel, verify(wheel, expected)


def covering_glibc(glibc: str) -> str | None:
    """The oldest glibc at hand that has all of this one's symbols."""
    return next((each for each in GLIBCS if version_tuple(each) >= version_tuple(glibc)), None)


def _exports_of(machine: Machine, platform: Platform, name: str) -> frozenset[str] | None:
    def read() -> frozenset[str] | None:
        path = _file_of(machine, platform, name)
        elf = read_elf(path) if path and path.is_file() else None
        return elf.exports if elf else None

    return machine.once(("exports", platform, name), read)


def _file_of(machine: Machine, platform: Platform, name: str) -> Path | None:
    glibc = covering_glibc(platform.glibc)
    if platform.arch not in CPUS or glibc is None:
        return None
    if ".so" in name:
        return (
            machine.store.folder_of(machine.layers.system(Platform(platform.arch, glibc)))
            / "lib64"
            / name
        )
    for python in map(Python, PYTHONS):
        # A Python exports the same names on both architectures.
        if python.abi == name and _is_pinned(python, machine):
            folder = machine.store.folder_of(machine.layers.python(python, machine.host))
            return next(folder.glob("lib/libpython3*.so.1.0"), folder / "bin/python3")
    return None


def _is_pinned(python: Python, machine: Machine) -> bool:
    return all(each.name in shipped_pins() for each in machine.layers.python(python, "x86_64").sets)


def check_wheels(
    machine: Machine, settings: Settings, paths: Sequence[Path], gpus: tuple[str, ...]
) -> dict[Path, list[Finding]]:
    """`tfbuild verify`: each wheel's findings, and those of comparing them."""
    found, requirements = {}, {}
    for path in paths:
        try:
            wheel, found[path] = check_wheel(machine, settings, path, gpus=gpus)
            requirements[path] = wheel.requirements
        except BadArchive as fault:
            found[path] = [error("archive", fault.message, fault.hint)]
    for path, finding in check_agreement(requirements):
        found[path] += waived([finding], settings.waive)
    return found
