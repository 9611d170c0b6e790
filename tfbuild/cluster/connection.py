"""A Dask client whose every wait ends: with an answer, with Ctrl-C, or with an error."""

import asyncio
import logging
import threading
import time
import warnings
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import dask.config
from dask.utils import parse_timedelta
from distributed import Client, Future, Security

from tfbuild.cache.disk import from_os_error
from tfbuild.errors import Error
from tfbuild.util import process
from tfbuild.util.background import in_thread

T = TypeVar("T")
Task: TypeAlias = "Future[Reply]"
_CALL_SECONDS = 50
_WATCH_SECONDS = 1.0
_POLL_SECONDS = 0.1
_CLOSE_SECONDS = 1.0
# Calls wait for news, and must keep neither one another nor the worker's event loop waiting.
_call_threads = futures.ThreadPoolExecutor(256, "tfbuild-call")


class WorkerLost(Exception):
    """A worker has ended, or cannot be relied on. Its work can be done elsewhere."""


@dataclass(frozen=True)
class Reply:
    """An error is returned, as Dask would log it with the arguments, which may hold secrets."""

    value: Any = None
    error: str = ""


def patience() -> float:
    """In seconds: how long to wait for a scheduler, or for a worker that is fit."""
    return float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))


def reply_of(function: Callable[..., object], *arguments: object) -> Reply:
    try:
        return Reply(function(*arguments))
    except Error as error:
        return Reply(error="; ".join(filter(None, (error.message, error.hint))))
    except OSError as error:
        return Reply(error=from_os_error(error).message)
    except Exception as error:
        return Reply(error=f"{type(error).__name__}: {error}")


async def tfbuild_call(
    function: Callable[..., object], arguments: tuple[object, ...], dask_worker: Any = None
) -> Reply:
    """Runs on a worker. Dask fills in `dask_worker`."""
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_call_threads, reply_of, function, dask_worker, *arguments)


class Connection:
    """To one scheduler. `workers` has the addresses that the scheduler last listed."""

    def __init__(self, address: str, security: Security) -> None:
        """Raises Error if the scheduler does not answer."""
        self.address = address
        self._closed = threading.Event()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of other versions, which tfbuild checks itself
            try:
                self.client: Any = Client(
                    address, security=security, set_as_default=False, name="tfbuild"
                )
                self.workers = frozenset(self.client.nthreads())
            except Exception as error:
                raise Error(
                    f"cannot reach the scheduler at {address}: {error.__cause__ or error}",
                    "see that `dask scheduler` runs there, with the same scheme and the same CA; "
                    "to build here, pass --cluster=",
                ) from None
        self._last_heard = time.monotonic()
        in_thread(self._watch)

    def close(self) -> None:
        """The scheduler then cancels all of this client's tasks."""
        self._closed.set()
        futures.wait([in_thread(self.client.close)], _CLOSE_SECONDS)

    def call(self, worker: str, function: Callable[..., T], *arguments: object) -> T:
        """Runs `function(dask_worker, *arguments)` there. It is no task, and takes no slot."""
        answer = in_thread(
            lambda: self.client.run(tfbuild_call, function, arguments, workers=[worker])[worker]
        )
        deadline = time.monotonic() + _CALL_SECONDS
        while not futures.wait([answer], _POLL_SECONDS).done:
            self.require_alive(worker)
            if time.monotonic() > deadline:
                raise WorkerLost(f"it was silent for {_CALL_SECONDS} s")
        if error := answer.exception():
            self.require_alive(worker)
            raise WorkerLost(_described(error)) from error
        value: T = value_of(answer.result())
        return value

    def submit(
        self, task: Callable[..., Reply], argument: object, workers: list[str], priority: int = 0
    ) -> Task:
        try:
            future: Task = self.client.submit(
                task, argument, workers=workers, priority=priority, pure=False
            )
        except Exception:
            raise self._lost() from None
        return future

    def result(self, worker: str, future: Task) -> Any:
        """Of a task that has ended on this worker, or is about to."""
        answer = in_thread(future.result)
        while not futures.wait([answer], _POLL_SECONDS).done:
            self.require_alive(worker)
        if error := answer.exception():
            self.require_alive(worker)
            raise WorkerLost(_described(error)) from error
        return value_of(answer.result())

    def cancel(self, future: Task) -> None:
        """The task's worker notices, and stops it."""
        with suppress(Exception):  # with the scheduler, the task has gone too
            future.release()

    def require_scheduler(self) -> None:
        process.check_cancelled()
        is_silent = time.monotonic() - self._last_heard > max(patience(), 5 * _WATCH_SECONDS)
        if is_silent or self.client.status != "running":
            raise self._lost()

    def require_alive(self, worker: str) -> None:
        self.require_scheduler()
        if worker not in self.workers:
            raise WorkerLost("it has left the cluster")

    def _lost(self) -> Error:
        return Error(
            f"lost the scheduler at {self.address}",
            "start it again, and repeat the command; what has been compiled is kept",
        )

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            with suppress(Exception):  # `require_scheduler` goes by how long that lasts
                self.workers = frozenset(self.client.nthreads())
                self._last_heard = time.monotonic()


def value_of(reply: Reply) -> Any:
    if reply.error:
        raise WorkerLost(reply.error)
    return reply.value


def silence_dask() -> None:
    """It would print tracebacks of what tfbuild reports in its own words."""
    for name in ("distributed", "distributed.client", "tornado", "tornado.application"):
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False


def _described(error: BaseException) -> str:
    if isinstance(error, OSError):
        return "the connection to it broke"
    return f"{type(error).__name__}: {error}"
