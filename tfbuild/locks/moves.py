"""Which pins an update of the locks moved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tfbuild.locks.pin import Pin
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.pin_file import PinTable, shipped_pins

_Versions = set[tuple[str, str]]  # names and versions


@dataclass(frozen=True, order=True)
class Move:
    """A package's versions before and after an update. Either may be empty."""

    package: str
    before: str
    after: str
    kind: str  # build, requirements or toolchain
    lock: str = ""  # which of that kind, such as 3.11 or 3.11_cu12


def requirement_moves(
    old: Iterable[Pin], new: Iterable[Pin], kind: str, lock: str
) -> Iterator[Move]:
    before = {(pin.name, pin.version) for pin in old}
    after = {(pin.name, pin.version) for pin in new}
    return _moves(before, after, kind, lock)


def toolchain_moves(old: PinTable, new: PinTable) -> Iterator[Move]:
    for name, packages in new.items():
        # A first lock would bury the news under every package of the default toolchain.
        if name in old or name not in shipped_pins():
            yield from _moves(_builds(old.get(name, ())), _builds(packages), "toolchain")


def _builds(packages: Iterable[Package]) -> _Versions:
    return {(package.name, "-".join(package.parts[1:])) for package in packages}


def _moves(before: _Versions, after: _Versions, kind: str, lock: str = "") -> Iterator[Move]:
    for package in {name for name, _ in before ^ after}:
        yield Move(package, _listed(package, before), _listed(package, after), kind, lock)


def _listed(package: str, versions: _Versions) -> str:
    return ", ".join(sorted(version for name, version in versions if name == package))
