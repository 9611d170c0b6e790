"""Handing a step's compiles to other workers.

A compile that finds no free core is offered as a task, and goes on waiting. Whichever comes first
gets it: a core here, or a worker's claim. If anything goes wrong after that, the launcher hears
nothing and compiles the file itself. toolchain/launcher/scripts/offer.h is its end.
"""

import select
import socket
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tfbuild.cluster import transfer
from tfbuild.cluster.connection import Reply, WorkerLost
from tfbuild.cluster.listings import Blobs, Entry, with_folders
from tfbuild.cluster.messages import CompileOrder, CompileOutcome, Ticket, Worker
from tfbuild.cluster.worker import calls
from tfbuild.cluster.worker.offer import Offer, order_for, parse_offer
from tfbuild.cluster.worker.roots import Announcement, RootOrder, read_announcement
from tfbuild.cluster.worker.session import Session
from tfbuild.cluster.worker.step_files import Immovable, StepFiles
from tfbuild.errors import Error
from tfbuild.util.sockets import listening_at

_MAX_OFFER_BYTES = 32 << 20
_MAX_OFFERS = 2048
_PING_MILLISECONDS = 5000
_servers: dict[str, "OfferServer"] = {}  # by the ids of the steps that are running


def describe_root(dask_worker: Any, ticket: Ticket) -> RootOrder:
    return _servers[ticket.step].announced().order


def claim_compile(dask_worker: Any, ticket: Ticket, claimant: str) -> CompileOrder | None:
    """None if it has found a core here, or cannot be moved."""
    return _servers[ticket.step].claim(ticket.offer, claimant)


@dataclass
class _Pending:
    offer: Offer
    launcher: socket.socket
    claimant: str = ""  # the address of the worker that has it


class OfferServer:
    """For one step. `helpers` are the workers that may take its compiles, by running `task`."""

    def __init__(
        self,
        session: Session,
        step: str,
        folder: Path,
        helpers: list[Worker],
        task: Callable[[Ticket], Reply],
    ) -> None:
        self._session = session
        self._task = task
        self._step = step
        self.helpers = helpers
        self.folder = folder / "offers"
        self.folder.mkdir()
        self.announcement = folder / "root"
        self.compiled_on: Counter[str] = Counter()
        self._pending: dict[str, _Pending] = {}
        self._unchanging: dict[str, Entry] = {}
        self._room = threading.Semaphore(_MAX_OFFERS)
        self._lock = threading.Lock()

    def announced(self) -> Announcement:
        return read_announcement(self.announcement)

    @contextmanager
    def serving(self) -> Iterator[None]:
        with listening_at(self.folder / "socket") as listener:
            threading.Thread(target=self._accept_all, args=(listener,), daemon=True).start()
            _servers[self._step] = self
            try:
                yield
            finally:
                del _servers[self._step]
                listener.shutdown(socket.SHUT_RDWR)

    def claim(self, offer_id: str, claimant: str) -> CompileOrder | None:
        """Dask may have a second worker claim it, if the first has died."""
        pending = self._pending.get(offer_id)
        if pending is None:
            return None
        with suppress(OSError, Immovable):
            if not pending.claimant:
                pending.launcher.sendall(b"?")
                if pending.launcher.recv(1) != b"+":
                    return None
            pending.claimant = claimant
            files = StepFiles(self.announced())
            session = self._session
            return order_for(
                pending.offer, files, session.outgoing, session.scratch, self._unchanging
            )
        return None

    def _accept_all(self, listener: socket.socket) -> None:
        with suppress(OSError):  # the step has ended
            while self._room.acquire():
                launcher, _ = listener.accept()
                threading.Thread(target=self._serve, args=(launcher,), daemon=True).start()

    def _serve(self, launcher: socket.socket) -> None:
        offer_id = uuid.uuid4().hex
        with launcher, suppress(OSError, ValueError, Error, Immovable, WorkerLost):
            self._pending[offer_id] = _Pending(_read_offer(launcher), launcher)
            if outcome := self._offer(offer_id):
                self._take(outcome)
                launcher.sendall(b"+" + outcome.messages)
        self._pending.pop(offer_id, None)
        self._room.release()

    def _offer(self, offer_id: str) -> CompileOutcome | None:
        """Waits until a worker has done it, or the launcher has hung up."""
        session = self._session
        pending = self._pending[offer_id]
        addresses = _with_room(self.helpers, pending.offer.memory << 20, session.worker)
        if not addresses:
            return None
        connection = session.connection
        ticket = Ticket(session.run, session.worker.address, self._step, offer_id)
        future = connection.submit(self._task, ticket, addresses)
        try:
            future.add_done_callback(lambda _: _wake(pending.launcher))
            hung_up = select.poll()
            hung_up.register(pending.launcher, select.POLLRDHUP)
            while not hung_up.poll(_PING_MILLISECONDS):
                if pending.claimant:
                    connection.call(pending.claimant, calls.ping)
            if not (future.done() and pending.claimant):
                return None
            outcome: CompileOutcome | None = connection.result(pending.claimant, future)
            return outcome
        finally:
            connection.cancel(future)

    def _take(self, outcome: CompileOutcome) -> None:
        session = self._session
        read = partial(
            session.connection.call, outcome.worker.address, calls.read_blobs, session.run
        )
        files = StepFiles(self.announced())
        with session.cache.scratch() as scratch, session.cache.scratch() as outputs:
            blobs = Blobs(scratch / "blobs")
            transfer.fetch(outcome.files, read, blobs, scratch)
            blobs.unpack(with_folders(outcome.files), outputs)
            for entry in outcome.files:
                files.put(f"/{entry.name}", outputs / entry.name)
        with self._lock:
            self.compiled_on[outcome.worker.name] += 1


def _read_offer(launcher: socket.socket) -> Offer:
    with launcher.makefile("rb") as stream:
        length = int(stream.readline(20))
        if not 0 < length <= _MAX_OFFER_BYTES:
            raise ValueError("the offer is too long")
        return parse_offer(stream.read(length))


def _with_room(helpers: list[Worker], memory: int, own: Worker) -> list[str]:
    """Those that have the memory, or at least no less of it than the step's own worker."""
    return [worker.address for worker in helpers if worker.memory >= min(memory, own.memory)]


def _wake(launcher: socket.socket) -> None:
    """Ends the wait for the launcher to hang up. It can still be answered."""
    with suppress(OSError):
        launcher.shutdown(socket.SHUT_RD)
