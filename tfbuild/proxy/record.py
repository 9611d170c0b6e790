"""Pinning what a run's steps ask for, as they ask."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.locks.downloads_lock import DownloadPins, PinnedFile, PinnedRepository
from tfbuild.network.http import NotFound, Refused
from tfbuild.proxy import repositories
from tfbuild.proxy.files import pin_file
from tfbuild.proxy.replay import Failed, Replay
from tfbuild.proxy.repositories import ADVERTISEMENT, BareRepository
from tfbuild.proxy.upstream import Address, Upstream

UNREACHABLE = 502


class Recorder(Replay):
    """The pins that it starts with stay, but for failures, which are tried again."""

    is_recording = True

    def __init__(self, upstream: Upstream, pins: DownloadPins) -> None:
        super().__init__(upstream, pins)
        self._used_files: dict[tuple[str, str], PinnedFile] = {}
        self._used_repositories: dict[str, PinnedRepository] = {}
        self._lock = threading.Lock()

    def used(self) -> DownloadPins:
        """The pins of all that was asked for."""
        return DownloadPins(
            tuple(self._used_files.values()), tuple(self._used_repositories.values())
        )

    def file(self, address: Address) -> tuple[PinnedFile, Path]:
        pin = self._pin_of_file(address)
        if pin is None or pin.failed:
            key = ("pin", address.url, address.accept)
            with self._pinning_failure(address):
                pin = self._once(key, lambda: pin_file(self._upstream, address))
        self._used_files[pin.key] = pin
        return pin, self._stored(address, pin)

    def repository(
        self, address: Address, wanted: Collection[str]
    ) -> tuple[PinnedRepository, BareRepository]:
        advertisement = Address(address.url + ADVERTISEMENT)
        with self._pinning_failure(advertisement):
            clone = self._clone(address)
        self._used_files.pop((advertisement.secret or advertisement.url, ""), None)
        with self._lock:
            pin = self._used_repositories.get(address.secret or address.url)
            if pin is None:
                old = self._pin_of_repository(address)
                new = clone.pin()
                pin = repositories.with_newer(old, new) if old else new
            if lacking := self._mirror(address, pin).lacks(wanted):
                pin = repositories.with_commits(pin, lacking - clone.fetch(lacking))
            self._used_repositories[pin.key] = pin
        return pin, self._mirror(address, pin)

    @contextmanager
    def _pinning_failure(self, address: Address) -> Iterator[None]:
        """A build may try one mirror after another, and must then take the same way each time."""
        try:
            yield
        except Error as error:
            status = _status_of(error)
            pin = PinnedFile(address.shown, "", status, address.secret, address.accept)
            self._used_files.setdefault(pin.key, pin)
            raise Failed(status, error.message, error.hint) from None


def _status_of(error: Error) -> int:
    if isinstance(error, NotFound):
        return 404
    return error.status if isinstance(error, Refused) and error.status < 500 else UNREACHABLE
