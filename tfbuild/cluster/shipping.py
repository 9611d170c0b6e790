"""Getting an action's trees to a worker. No content travels to the same worker twice."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich import filesize

from tfbuild.cluster import transfer
from tfbuild.cluster.connection import Connection
from tfbuild.cluster.listings import Listing, files_in, listing_of
from tfbuild.cluster.messages import RunFacts, SourceOrder, Stored, Worker
from tfbuild.cluster.worker import calls
from tfbuild.engines.trees import Trees
from tfbuild.errors import Error
from tfbuild.project.frozen import FrozenSource
from tfbuild.proxy.replay import Replay
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.once import Once
from tfbuild.util.own_code import own_code

_TREES = "trees"
_TRANSFERS = 4  # at once, so that each batch is through in good time


@dataclass(frozen=True)
class Parcel:
    """A folder of this machine, or some of its files."""

    top: Path
    listing: Listing


class Shipping:
    """One run's. A parcel is found and hashed only if some worker lacks it, and then once."""

    def __init__(self, connection: Connection, run: RunFacts, trees: Trees) -> None:
        self._connection = connection
        self._run = run
        self._trees = trees
        self._once = Once()
        self._parcels: dict[Stored, Callable[[], Parcel | None]] = {}
        self._worker_locks: dict[str, threading.Lock] = {}
        self._transfers = threading.Semaphore(_TRANSFERS)

    def tree(self, key: str) -> Stored:
        """One that an action names."""
        stored = Stored(_TREES, digest(own_code(), key), self._trees.is_file(key))
        self._parcels[stored] = lambda: _parcel_of(self._trees.path(key))
        return stored

    def folder(self, path: Path) -> Stored:
        """One that is known by its content, and does not change during the run."""
        parcel = self._once(path, lambda: _parcel_of(path))
        stored = Stored(_TREES, self._once(("key", path), lambda: digest(parcel.listing)))
        self._parcels[stored] = lambda: parcel
        return stored

    def source(self, source: FrozenSource) -> SourceOrder:
        source = source.finished()
        objects = [list(map(self.folder, each.objects)) for each in source.repositories]
        return SourceOrder(source, self.folder(source.top), objects)

    def downloads(self, replay: Replay) -> list[Stored]:
        """Only this machine has the logins for them."""
        entries = {Stored(*name): fetch for name, fetch in replay.cache_entries().items()}
        self._parcels |= {stored: partial(_if_fetched, fetch) for stored, fetch in entries.items()}
        return list(entries)

    def send_lacking(self, worker: Worker, wanted: Iterable[Stored]) -> dict[Stored, Listing]:
        """Returns the listings of those that the worker has to put together."""
        lacking = self._connection.call(worker.address, calls.lacking_entries, self._run, [*wanted])
        listings = {}
        for stored in lacking:
            if parcel := self._once(stored, self._parcels[stored]):
                self.send(worker, parcel)
                listings[stored] = parcel.listing
        return listings

    def send(self, worker: Worker, parcel: Parcel) -> None:
        call = partial(self._connection.call, worker.address)
        paths = {entry.content: parcel.top / entry.name for entry in files_in(parcel.listing)}
        if not paths:
            return
        sent = 0
        with self._worker_locks.setdefault(worker.address, threading.Lock()):
            lacking = call(calls.lacking_blobs, self._run, list(paths))
            for batch in transfer.batches(parcel.listing, lacking):
                with self._transfers:
                    data = transfer.read(batch, paths.__getitem__)
                    call(calls.write_blobs, self._run, batch, data)
                sent += len(data)
        if lacking:
            text = f"sent {len(lacking)} files, {filesize.decimal(sent)}, to {worker.name}"
            events.emit("detail", "", text)


def _parcel_of(path: Path) -> Parcel:
    if path.is_dir():
        return Parcel(path, listing_of(path))
    real = path.resolve()
    return Parcel(real.parent, listing_of(real.parent, [real.name]))


def _if_fetched(fetch: Callable[[], Path]) -> Parcel | None:
    """The step may not need it. If it does, its worker tries too, and reports the failure."""
    with suppress(Error):
        return _parcel_of(fetch())
    return None
