"""Accepting connections on a port that lies in a root's own network."""

import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfbuild.errors import Cancelled
from tfbuild.util.sockets import listening_at

_MAX_CONNECTIONS = 64
_PAUSE = 0.05  # seconds


@contextmanager
def serving(handover: Path, handle: Callable[[socket.socket], None]) -> Iterator[None]:
    """inside/listen.py sends the port through the Unix socket at `handover`."""
    stop, stopped = socket.socketpair()
    with listening_at(handover) as door, stop, stopped:
        thread = threading.Thread(target=_serve, args=(door, stopped, handle), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.send(b".")
            thread.join()


def _serve(
    door: socket.socket, stopped: socket.socket, handle: Callable[[socket.socket], None]
) -> None:
    with suppress(OSError, ValueError):  # what a root sends is not trusted
        if _is_readable(door, stopped):
            with door, door.accept()[0] as sender:
                (descriptor,) = socket.recv_fds(sender, 1, 1)[1]
            with socket.socket(fileno=descriptor) as listener:
                _accept_all(listener, stopped, handle)


def _accept_all(
    listener: socket.socket, stopped: socket.socket, handle: Callable[[socket.socket], None]
) -> None:
    listener.setblocking(False)
    threads: list[threading.Thread] = []
    while _is_readable(listener, stopped):
        threads = [thread for thread in threads if thread.is_alive()]
        if len(threads) == _MAX_CONNECTIONS:
            time.sleep(_PAUSE)
            continue
        with suppress(BlockingIOError, ConnectionAbortedError):
            arguments = (handle, listener.accept()[0])
            threads.append(threading.Thread(target=_handle, args=arguments, daemon=True))
            threads[-1].start()
    for thread in threads:
        thread.join(_PAUSE)  # for its last note; a download whose client is gone is not waited for


def _handle(handle: Callable[[socket.socket], None], connection: socket.socket) -> None:
    with connection, suppress(OSError, Cancelled):
        handle(connection)


def _is_readable(wanted: socket.socket, stopped: socket.socket) -> bool:
    """Waits until it is. False if the server is to stop."""
    with selectors.DefaultSelector() as selector:
        for each in (wanted, stopped):
            selector.register(each, selectors.EVENT_READ)
        return all(key.fileobj is wanted for key, _ in selector.select())
