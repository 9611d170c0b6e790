"""What the client and other workers can ask of a worker, apart from its steps and its compiles."""

from typing import Any

from tfbuild.cluster import transfer
from tfbuild.cluster.messages import RunFacts, Stored, Worker
from tfbuild.cluster.worker.session import end_session, session_of


def describe(dask_worker: Any, run: RunFacts) -> Worker:
    with session_of(dask_worker, run) as session:
        return session.worker


def ping(dask_worker: Any) -> None:
    """Its answer shows that the worker is alive."""


def end_run(dask_worker: Any, run: RunFacts) -> None:
    end_session(dask_worker, run)


def lacking_entries(dask_worker: Any, run: RunFacts, wanted: list[Stored]) -> list[Stored]:
    with session_of(dask_worker, run) as session:
        return [stored for stored in wanted if not session.cache.find(stored.kind, stored.key)]


def lacking_blobs(dask_worker: Any, run: RunFacts, hashes: list[str]) -> set[str]:
    with session_of(dask_worker, run) as session:
        return session.received.lacking(hashes)


def write_blobs(dask_worker: Any, run: RunFacts, batch: list[transfer.Piece], data: bytes) -> None:
    with session_of(dask_worker, run) as session:
        transfer.write(batch, data, session.received, session.scratch)
        session.cache.grew = True


def read_blobs(dask_worker: Any, run: RunFacts, batch: list[transfer.Piece]) -> bytes:
    with session_of(dask_worker, run) as session:
        return transfer.read(batch, session.outgoing.path)
