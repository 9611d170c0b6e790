"""Which of a cluster's workers are fit, and which of them gets a step.

Dask places the compiles. It cannot place the steps: one gives up its slot as soon as it starts, so
that its compiles can have that, and from then on Dask takes its worker for idle.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from functools import partial

from tfbuild.cluster.address import is_private
from tfbuild.cluster.connection import Connection, WorkerLost, patience
from tfbuild.cluster.messages import RunFacts, Worker
from tfbuild.cluster.version import identity
from tfbuild.cluster.worker import calls
from tfbuild.engines.base import Tester
from tfbuild.errors import Error, abbreviate
from tfbuild.util import events
from tfbuild.util.background import in_thread
from tfbuild.util.digests import digest

_POLL_SECONDS = 0.05
SAME_VERSION_HINT = "install the same tfbuild, with its `cluster` extra, on every machine"


class Workers:
    """A worker is examined when it is first seen, so one that joins later is used too."""

    def __init__(self, connection: Connection, run: RunFacts) -> None:
        self._connection = connection
        self._run = run
        self._lock = threading.RLock()
        self._examinations: dict[str, futures.Future[Worker]] = {}
        self._unfit: dict[str, str] = {}  # the reason, by address
        self._steps: Counter[str] = Counter()  # that are running, by address
        self._last_seen: dict[Tester, float] = {}  # for each kind that no worker is of now

    def fit(self) -> list[Worker]:
        """Those that have been examined by now."""
        with self._lock:
            present = sorted(self._connection.workers - self._unfit.keys())
            workers = []
            for address in present:
                if address not in self._examinations:
                    self._examinations[address] = in_thread(partial(self._examine, address))
                examination = self._examinations[address]
                if examination.done() and (error := examination.exception()):
                    self._unfit[address] = str(error)
                    events.warn(f"the worker at {address} is not used: {error}")
                elif examination.done():
                    workers.append(examination.result())
            return workers

    def wait_for_first(self, host: str) -> None:
        """Until those that are there have been examined, and one can build for this client."""
        deadline = time.monotonic() + patience()
        while len(self.fit()) < len(self._connection.workers - self._unfit.keys()):
            self._connection.require_scheduler()
            if time.monotonic() > deadline:
                break
            time.sleep(_POLL_SECONDS)
        self._wait_for(Tester(host, gpu=""))

    @contextmanager
    def place(self, kind: Tester, subject: str) -> Iterator[Worker]:
        """The worker of this kind that has the fewest steps for its cores."""
        # Among equals, a target keeps to the one that has its layers, and other clients' differ.
        candidates = sorted(self._wait_for(kind), key=lambda each: digest(subject, each.name))
        with self._lock:
            worker = min(candidates, key=lambda each: (self._steps[each.address] + 1) / each.cores)
            self._steps[worker.address] += 1
        try:
            yield worker
        finally:
            with self._lock:
                self._steps[worker.address] -= 1

    def give_up_on(self, worker: Worker, reason: str) -> None:
        with self._lock:
            self._unfit[worker.address] = reason

    def _examine(self, address: str) -> Worker:
        if not is_private(address):
            raise WorkerLost("it is beyond loopback, and has no TLS")
        try:
            theirs = self._connection.client.run(identity, workers=[address])[address]
        except ImportError:
            raise WorkerLost(f"it lacks tfbuild {identity()}") from None
        if theirs != identity():
            raise WorkerLost(f"it has tfbuild {theirs}, and this machine has {identity()}")
        return self._connection.call(address, calls.describe, self._run)

    def _wait_for(self, kind: Tester) -> list[Worker]:
        """All steps share one wait, so that many of them do not add up to a long one."""
        while True:
            self._connection.require_scheduler()
            of_host = [worker for worker in self.fit() if worker.host == kind.host]
            if found := [worker for worker in of_host if kind.gpu in ("", worker.gpu)]:
                self._last_seen.pop(kind, None)
                return found
            if kind not in self._last_seen:
                events.note(f"waiting for a worker at {self._connection.address}")
            if time.monotonic() - self._last_seen.setdefault(kind, time.monotonic()) > patience():
                raise self._none_fit(kind)
            time.sleep(_POLL_SECONDS)

    def _none_fit(self, kind: Tester) -> Error:
        wanted = f"{kind.host} and the same GPU" if kind.gpu else kind.host
        reasons = [f"{address}: {reason}" for address, reason in self._unfit.items()]
        reasons += [f"{worker.name}: it is {worker.host}" for worker in self.fit()]
        message = f"the cluster at {self._connection.address} has no fit worker with {wanted}"
        hint = f"start one with `dask worker {self._connection.address}`"
        if any("tfbuild" in reason for reason in reasons):
            hint = SAME_VERSION_HINT
        return Error(f"{message} ({abbreviate(reasons, 3)})" if reasons else message, hint)
