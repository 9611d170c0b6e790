"""What a worker keeps for one run of a client, until that ends or has been silent for a while."""

import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from distributed import Security

from tfbuild.cache import Cache, default_root
from tfbuild.cache.prune import prune_periodically
from tfbuild.cluster.connection import Connection, tfbuild_call
from tfbuild.cluster.listings import Blobs
from tfbuild.cluster.messages import RunFacts, Worker
from tfbuild.cluster.worker.settings import own_settings
from tfbuild.executors.cores import Cores
from tfbuild.executors.gpu import ready_gpu
from tfbuild.platforms import host_arch
from tfbuild.resources import available_memory
from tfbuild.settings.model import Settings
from tfbuild.util.digests import digest
from tfbuild.util.once import Once

_IDLE_SECONDS = 60
_CHECK_SECONDS = 0.5
_lock = threading.Lock()
_sessions: dict[tuple[str, str], "Session"] = {}  # by the worker's address and the run
_cores: dict[str, Cores] = {}  # by the worker's address; all runs share them


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Dask logs each call, and there is one every second."""
    return record.args != (tfbuild_call.__name__,)


logging.getLogger("distributed.worker").addFilter(_is_worth_logging)


class Session(ExitStack):
    """`received` blobs stay in the cache. `outgoing` ones and the objects end with the session."""

    def __init__(self, dask_worker: Any, run: RunFacts) -> None:
        super().__init__()
        self._dask_worker = dask_worker
        self.run = run
        self.cache = self.enter_context(Cache(default_root()))
        self.scratch = self.cache.folder()
        self.settings = own_settings(run, self.scratch)
        self.received = Blobs(self.cache.root / "blobs")
        self.outgoing = Blobs(self.cache.folder())
        self.worker = _describe(dask_worker, self.settings)
        self.cores = _cores_of(dask_worker, self.worker)
        self.once = Once()
        self.users = 0
        self.expires = 0.0
        self.callback(self._prune)

    @property
    def connection(self) -> Connection:
        """For compiles. The worker's certificate serves as a client's."""
        return self.once("connection", self._connect)

    def _connect(self) -> Connection:
        files = self._dask_worker.security.get_tls_config_for_role("worker")
        security = Security(
            require_encryption=self._dask_worker.security.require_encryption,
            tls_ca_file=files["ca_file"],
            tls_client_cert=files["cert"],
            tls_client_key=files["key"],
        )
        connection = Connection(self._dask_worker.scheduler.address, security)
        self.callback(connection.close)
        return connection

    def _prune(self) -> None:
        with suppress(OSError):
            prune_periodically(self.cache, self.settings.cache_size)


@contextmanager
def session_of(dask_worker: Any, run: RunFacts) -> Iterator[Session]:
    """It is made if need be, and does not end during the block."""
    key = (dask_worker.address, run.id)
    with _lock:
        if key not in _sessions:
            _sessions[key] = Session(dask_worker, run)
            threading.Thread(target=_close_when_expired, args=(key,), daemon=True).start()
        session = _sessions[key]
        session.users += 1
        session.expires = time.monotonic() + _IDLE_SECONDS
    try:
        yield session
    finally:
        with _lock:
            session.users -= 1
            if session.expires:
                session.expires = time.monotonic() + _IDLE_SECONDS


def end_session(dask_worker: Any, run: RunFacts) -> None:
    with _lock:
        if session := _sessions.get((dask_worker.address, run.id)):
            session.expires = 0


def _close_when_expired(key: tuple[str, str]) -> None:
    while True:
        time.sleep(_CHECK_SECONDS)
        with _lock:
            session = _sessions[key]
            if session.users == 0 and time.monotonic() > session.expires:
                del _sessions[key]
                break
    session.close()


def _describe(dask_worker: Any, settings: Settings) -> Worker:
    """Dask's limits count, as several workers may share a machine."""
    memory = min(available_memory(), dask_worker.memory_manager.memory_limit or available_memory())
    gpu = ready_gpu()
    return Worker(
        address=dask_worker.address,
        name=str(dask_worker.name),
        host=host_arch(),
        gpu=digest(gpu) if gpu else "",
        cores=dask_worker.state.nthreads,
        memory=settings.memory or memory,
    )


def _cores_of(dask_worker: Any, worker: Worker) -> Cores:
    if worker.address not in _cores:
        folder = Path(tempfile.mkdtemp(dir=dask_worker.local_directory)).resolve()
        _cores[worker.address] = Cores.create(worker.cores, worker.memory, folder)
    return _cores[worker.address]
