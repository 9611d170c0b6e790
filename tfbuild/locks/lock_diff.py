"""Which pins an update of the locks moved."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tfbuild.locks.downloads_lock import DownloadPins
from tfbuild.locks.pin import Pin
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.pin_file import PinTable, shipped_pins

_OTHER_FILES = "(other hashes)"
_Versions = set[tuple[str, str]]  # names and versions


@dataclass(frozen=True, order=True)
class Move:
    """A package's versions before and after an update. Either may be empty."""

    package: str
    before: str
    after: str
    kind: str  # build, requirements, toolchain, downloads, or a part's own
    lock: str = ""  # which of that kind, such as 3.11 or 3.11_cu12


def requirement_moves(
    old: Sequence[Pin], new: Sequence[Pin], kind: str, lock: str
) -> Iterator[Move]:
    return version_moves(_versions(old), _versions(new), kind, lock)


def rehashed(old: Sequence[Pin], new: Sequence[Pin], kind: str, lock: str) -> Iterator[Move]:
    """The versions that stay, and have other hashes. The pins are of one architecture."""
    before = {(name, pin.version): pin.hashes for name, pin in _named(old)}
    for name, pin in _named(new):
        if before.get((name, pin.version)) not in (None, (), pin.hashes):
            yield Move(name, pin.version, f"{pin.version} {_OTHER_FILES}", kind, lock)


def _versions(pins: Sequence[Pin]) -> _Versions:
    return {(name, pin.version) for name, pin in _named(pins)}


def _named(pins: Sequence[Pin]) -> Iterator[tuple[str, Pin]]:
    for pin in pins:
        yield pin.name, pin
        yield from (
            (f"{name} (to build {pin.name})", each) for name, each in _named(pin.built_with)
        )


def toolchain_moves(old: PinTable, new: PinTable) -> Iterator[Move]:
    for name, packages in new.items():
        # A first lock would bury the news under every package of the default toolchain.
        if name in old or name not in shipped_pins():
            yield from version_moves(_builds(old.get(name, ())), _builds(packages), "toolchain")
        hashes = {package.file: package.sha256 for package in old.get(name, ())}
        changed = (
            package
            for package in packages
            if hashes.get(package.file, package.sha256) != package.sha256
        )
        for package, build in _builds(changed):
            yield Move(package, build, f"{build} {_OTHER_FILES}", "toolchain")


def download_moves(old: DownloadPins, new: DownloadPins) -> Iterator[Move]:
    """A repository that was pinned before has a row for each branch and tag that moved."""
    known = {pin.key for pin in old.repositories} & {pin.key for pin in new.repositories}
    return version_moves(_contents(old, known), _contents(new, known), "downloads")


def _contents(pins: DownloadPins, in_detail: set[str]) -> _Versions:
    found = {(pin.url, pin.sha256[:12] or f"HTTP {pin.failed}") for pin in pins.files}
    for pin in pins.repositories:
        if pin.key in in_detail:
            found |= {(f"{pin.url} {ref}", commit[:12]) for ref, commit in pin.refs.items()}
        else:
            head = pin.refs.get(pin.head or "", "")[:12]
            found.add((pin.url, f"{head} (refs: {len(pin.refs)})".strip()))
    return found


def _builds(packages: Iterable[Package]) -> _Versions:
    return {(package.name, "-".join(package.parts[1:])) for package in packages}


def version_moves(before: _Versions, after: _Versions, kind: str, lock: str = "") -> Iterator[Move]:
    for package in {name for name, _ in before ^ after}:
        yield Move(package, _listed(package, before), _listed(package, after), kind, lock)


def _listed(package: str, versions: _Versions) -> str:
    return ", ".join(sorted(version for name, version in versions if name == package))
