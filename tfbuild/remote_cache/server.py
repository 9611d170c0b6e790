"""Requests to the remote cache. A server that fails or is slow gets one warning, and no more."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import IO, Literal, TypeVar

from requests import Response, Session

from tfbuild.client_settings import python
from tfbuild.client_settings.model import Connection
from tfbuild.errors import Error
from tfbuild.network import http, logins
from tfbuild.network.retries import Stalled, TransientError
from tfbuild.util import events, process
from tfbuild.util.redaction import redact

T = TypeVar("T")
R = TypeVar("R")
Direction = Literal["read", "write"]

_THREADS = 8
_SILENT_SECONDS = 5.0  # the longest wait for an answer
# A transfer is too slow once it has taken longer than the sum of these.
_GRACE_SECONDS = 5.0
_SECONDS_PER_REQUEST = 0.05
_SECONDS_PER_BYTE = 1 / 250_000
_HINTS = {
    405: "the server must take PUT; for nginx, set `dav_methods PUT`",
    413: "the server must take large files; for nginx, set `client_max_body_size 0`",
}


class Transfer:
    """Some requests that share a deadline. Each that makes progress moves it."""

    def __init__(self, server: "Server") -> None:
        self._server = server
        self._deadline = time.monotonic() + _GRACE_SECONDS
        self._lock = threading.Lock()

    def check(self) -> None:
        process.check_cancelled()
        if time.monotonic() > self._deadline:
            raise Stalled("it is too slow")

    def get(self, path: str, headers: Mapping[str, str]) -> Iterator[bytes]:
        """Raises http.NotFound."""
        with self._server.send(self._request("GET", path, headers)) as response:
            for block in http.blocks(response, self._server.connection, decode=True):
                self.check()
                self._extend(len(block) * _SECONDS_PER_BYTE)
                yield block

    def has(self, path: str, size: int) -> bool:
        request = self._request("HEAD", path, {"Accept-Encoding": "identity"})
        try:
            with self._server.send(request) as response:
                response.raw.drain_conn()  # so that the connection is used again
                return response.headers.get("Content-Length") == str(size)
        except http.NotFound:
            return False

    def put(self, path: str, body: IO[bytes], size: int, content_type: str) -> None:
        self._extend(size * _SECONDS_PER_BYTE)
        request = self._request("PUT", path, {"Content-Type": content_type}, body)
        with self._server.send(request) as response:
            response.raw.drain_conn()

    def _request(
        self, method: str, path: str, headers: Mapping[str, str], body: IO[bytes] | None = None
    ) -> http.HttpRequest:
        self.check()
        self._extend(_SECONDS_PER_REQUEST)
        return http.HttpRequest(method, f"{self._server.url}/{path}", headers, body)

    def _extend(self, seconds: float) -> None:
        with self._lock:
            self._deadline += seconds


class Server:
    """One run's view of the store at a URL."""

    def __init__(self, url: str, *, uploads: bool) -> None:
        self.url = logins.remember(url).rstrip("/")
        certificate = python.connection().client_certificate
        self.connection = Connection(client_certificate=certificate, timeout=_SILENT_SECONDS)
        self._session = Session()
        self._has_noted_refusal = False
        self._lock = threading.Lock()
        self._open: set[Direction] = {"read", "write"} if uploads else {"read"}
        self._has_warned_of_damage = False

    def can(self, direction: Direction) -> bool:
        return direction in self._open

    @contextmanager
    def send(self, request: http.HttpRequest) -> Iterator[Response]:
        """Raises http.NotFound for a key that the store lacks."""
        try:
            with http.send(self._session, request, self.connection) as response:
                yield response
        except http.Refused as refusal:
            # That is S3's answer for a missing key, to a reader who may not list the bucket.
            if refusal.status != 403 or request.method == "PUT":
                raise
            self._note_refusal()
            raise http.NotFound(refusal.message) from None

    def _note_refusal(self) -> None:
        with self._lock:
            if not self._has_noted_refusal:
                self._has_noted_refusal = True
                events.note(
                    redact(f"the remote cache {self.url} answers HTTP 403, which counts as a miss")
                    + "; if it never hits, check the login"
                )

    def each(
        self, direction: Direction, work: Callable[[Transfer, T], R], items: Iterable[T]
    ) -> list[R] | None:
        """Does the work side by side. None if the server has failed, now or earlier."""
        if not self.can(direction):
            return None
        transfer = Transfer(self)
        pool = ThreadPoolExecutor(_THREADS)
        try:
            futures = [pool.submit(work, transfer, item) for item in items]
            pending = set(futures)
            while pending:
                transfer.check()
                done, pending = wait(pending, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
            return [future.result() for future in futures]
        except (TransientError, Error) as error:
            self._give_up(direction, error)
            return None
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def report_damage(self) -> None:
        with self._lock:
            if not self._has_warned_of_damage:
                self._has_warned_of_damage = True
                events.warn(
                    redact(f"the remote cache {self.url} has damaged or incomplete entries")
                    + "; they count as misses, and a run that uploads replaces them"
                )

    def _give_up(self, direction: Direction, error: TransientError | Error) -> None:
        cause = error.message if isinstance(error, Error) else str(error)
        hint = "" if isinstance(error, Stalled) else error.hint
        if isinstance(error, http.Refused):
            hint = _HINTS.get(error.status, hint)
        with self._lock:
            if not self.can(direction):
                return
            # A server that refuses uploads may still be read.
            if direction == "write" and isinstance(error, Error):
                self._open.remove("write")
                outcome = "uploading no more to"
            else:
                self._open.clear()
                outcome = "going on without"
        message = f"{outcome} the remote cache {self.url}: {cause}"
        events.warn(redact(f"{message}; {hint}" if hint else message))
