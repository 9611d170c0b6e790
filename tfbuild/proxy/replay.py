"""Answering a run's steps from pins alone."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.locks.downloads_lock import DownloadPins, PinnedFile, PinnedRepository
from tfbuild.proxy import repositories
from tfbuild.proxy.files import fetch_file
from tfbuild.proxy.repositories import ADVERTISEMENT, BareRepository, Clone
from tfbuild.proxy.upstream import Address, Upstream
from tfbuild.util.digests import digest
from tfbuild.util.once import Once


class Unpinned(Exception):
    """No pin has this address."""


class Failed(Error):
    """The server did not give the file: now, if that is being recorded, or else back then."""

    def __init__(self, status: int, message: str = "", hint: str = "") -> None:
        super().__init__(message, hint)
        self.status = status


class Replay:
    """What the cache lacks is fetched, with nothing of the client's request but the pinned address.

    If it `is_strict`, a build may not go on after an address that has no pin.
    """

    is_recording = False

    def __init__(self, upstream: Upstream, pins: DownloadPins, *, is_strict: bool = False) -> None:
        self.pins = pins
        self.is_strict = is_strict
        self._upstream = upstream
        self._once = Once()
        self._files = {pin.key: pin for pin in pins.files}
        self._repositories = {pin.key: pin for pin in pins.repositories}

    @property
    def key(self) -> str:
        """For the caches of all that a step makes."""
        return digest(self.pins, self.is_strict, self.is_recording)

    def file(self, address: Address) -> tuple[PinnedFile, Path]:
        """Raises Unpinned, Failed, or Error if the pinned bytes cannot be had."""
        pin = self._pin_of_file(address)
        if pin is None:
            raise Unpinned
        if pin.failed:
            raise Failed(pin.failed)
        return pin, self._stored(Address(address.url, address.accept), pin)

    def repository(
        self, address: Address, wanted: Collection[str]
    ) -> tuple[PinnedRepository, BareRepository]:
        """The same for a repository, of which a client wants these objects."""
        pin = self._pin_of_repository(address)
        if pin is None:
            failure = self._pin_of_file(Address(address.url + ADVERTISEMENT))
            raise Failed(failure.failed) if failure and failure.failed else Unpinned
        return pin, self._mirror(Address(address.url), pin)

    def cache_entries(self) -> dict[tuple[str, str], Callable[[], Path]]:
        """By kind and key, what fetches each pin into the cache and returns its file or folder.

        One whose address has a credential is left out, as only its build knows that.
        """
        entries: dict[tuple[str, str], Callable[[], Path]] = {}
        for file in self.pins.files:
            if not (file.failed or file.secret):
                address = Address(file.url, file.accept)
                entries["downloads", file.sha256] = partial(self._stored, address, file)
        for pin in self.pins.repositories:
            if not pin.secret:
                entries["sources", repositories.mirror_key(pin)] = partial(self._mirror_folder, pin)
        return entries

    def _mirror_folder(self, pin: PinnedRepository) -> Path:
        return self._mirror(Address(pin.url), pin).folder

    def _pin_of_file(self, address: Address) -> PinnedFile | None:
        pin = self._files.get((address.url, address.accept))
        return pin or self._files.get((address.hashed, address.accept))

    def _pin_of_repository(self, address: Address) -> PinnedRepository | None:
        return self._repositories.get(address.url) or self._repositories.get(address.hashed)

    def _stored(self, address: Address, pin: PinnedFile) -> Path:
        return self._once(pin.sha256, lambda: fetch_file(self._upstream, address, pin.sha256))

    def _clone(self, address: Address) -> Clone:
        return self._once(("clone", address.url), lambda: Clone(self._upstream, address))

    def _mirror(self, address: Address, pin: PinnedRepository) -> BareRepository:
        key = repositories.mirror_key(pin)

        def make(folder: Path) -> None:
            self._clone(address).copy_pinned(pin, folder)

        def find() -> BareRepository:
            mirror = BareRepository(self._upstream.cache.get("sources", key, make), address.url)
            repositories.warn_of_lost_refs(mirror, pin)
            return mirror

        return self._once(key, find)
