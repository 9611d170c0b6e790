"""The client's side of one step on one worker: its progress, its objects and its result."""

import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from tfbuild.cache import Cache
from tfbuild.cluster import transfer
from tfbuild.cluster.connection import Connection
from tfbuild.cluster.listings import Blobs, Damaged, Listing
from tfbuild.cluster.messages import LOG, OUTPUT, RESULT, RunFacts, StepOrder, StepOutcome, Worker
from tfbuild.cluster.objects import UsedObjects
from tfbuild.cluster.worker import calls, step
from tfbuild.engines.caller import Caller
from tfbuild.files import writing_to
from tfbuild.steps.result import Result
from tfbuild.util import events
from tfbuild.util.digests import sha256_of
from tfbuild.util.redaction import redact_file

_BEFORE_COMPILES = 10  # a priority of Dask's


class RemoteStep:
    """Its methods raise WorkerLost or Damaged if another worker should try."""

    def __init__(
        self, connection: Connection, run: RunFacts, worker: Worker, caller: Caller, cache: Cache
    ) -> None:
        self._connection = connection
        self._run = run
        self._worker = worker
        self._caller = caller
        self._cache = cache
        self._activities: list[events.Event] = []  # that have begun, and not ended

    def run(
        self, order: StepOrder, objects: UsedObjects | None, helpers: Callable[[], list[Worker]]
    ) -> tuple[StepOutcome, Result, Path]:
        """Also returns the output folder. `helpers` gives the workers that can take compiles."""
        connection = self._connection
        address = self._worker.address
        log = self._caller.log
        self._append_to_log(f"--- on the worker {self._worker.name}\n".encode())
        log_start = log.stat().st_size
        connection.call(address, step.accept_step, self._run, order, helpers())
        future = connection.submit(
            step.run_step, (self._run, order.id), [address], _BEFORE_COMPILES
        )
        try:
            while True:
                is_over = future.done()
                news = connection.call(address, step.read_news, self._run, order.id, helpers())
                for event in news.events:
                    self._relay(event)
                if objects:
                    objects.take(news.objects, self._fetch)
                if news.has_ended or is_over:
                    break
            outcome: StepOutcome = connection.result(address, future)
        finally:
            connection.cancel(future)
            for event in reversed(self._activities):
                events.emit("end", event.subject, event.text)
        folder = self._cache.folder()
        self._fetch(outcome.listing, folder)
        result = self._checked_result(folder, outcome)
        # The worker's log has the commands' own bytes, and tfbuild's lines between them.
        os.truncate(log, log_start)
        self._append_to_log((folder / LOG).read_bytes())
        redact_file(log, log_start)
        return outcome, result, folder / OUTPUT

    def _relay(self, event: events.Event) -> None:
        text = event.text
        if event.kind in ("begin", "progress"):
            text += f" on {self._worker.name}"
        if event.kind == "begin":
            self._activities.append(event)
        elif event.kind == "end":
            self._activities.remove(event._replace(kind="begin"))
        elif event.kind == "output":
            self._append_to_log(f"{text}\n".encode())
        events.emit(event.kind, event.subject, text)

    def _append_to_log(self, data: bytes) -> None:
        with writing_to(self._caller.log), self._caller.log.open("ab") as log:
            log.write(data)

    def _fetch(self, listing: Listing, folder: Path) -> None:
        def read(batch: list[transfer.Piece]) -> bytes:
            return self._connection.call(self._worker.address, calls.read_blobs, self._run, batch)

        with self._cache.scratch() as scratch:
            blobs = Blobs(scratch / "blobs")
            transfer.fetch(listing, read, blobs, scratch)
            blobs.unpack(listing, folder)

    def _checked_result(self, folder: Path, outcome: StepOutcome) -> Result:
        kinds = {entry.name: entry.kind for entry in outcome.listing}
        if [kinds.get(name) for name in (LOG, OUTPUT, RESULT)] != ["file", "folder", "file"]:
            raise Damaged("it returned no result")
        result = msgspec.json.decode((folder / RESULT).read_bytes(), type=Result)
        if result.file and kinds.get(f"{OUTPUT}/{result.file}") != "file":
            raise Damaged(f"it did not return {result.file}")
        if result.build and result.build.sha256 != sha256_of(folder / OUTPUT / result.file):
            raise Damaged(f"{result.file} does not have the hash that its build recorded")
        for stage in result.stages:
            stage.worker = self._worker.name
        if result.stages:
            result.stages[0].compiled_on = outcome.compiled_on
        if result.failure:
            message = f"{result.failure.message} (on {self._worker.name})"
            result.failure = msgspec.structs.replace(result.failure, message=message)
        return result
