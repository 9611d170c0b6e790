"""Joining this process's standard streams to a container's."""

import os
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from docker.utils.socket import frames_iter

_WRITE_TIMEOUT = 3600


def is_interactive() -> bool:
    return os.isatty(0) and os.isatty(1)


def relay(stream: Any) -> None:
    """Returns when the container's output ends."""
    threading.Thread(target=_forward_input, args=(os.dup(stream.fileno()),), daemon=True).start()
    with _raw_terminal():
        for channel, data in frames_iter(stream, is_interactive()):
            output = sys.stderr if channel == 2 else sys.stdout
            output.buffer.write(data)
            output.flush()


def _forward_input(descriptor: int) -> None:
    with suppress(OSError), socket.socket(fileno=descriptor) as connection:
        connection.settimeout(_WRITE_TIMEOUT)  # the descriptor is non-blocking, and must stay so
        while data := os.read(0, 1 << 16):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)


@contextmanager
def _raw_terminal() -> Iterator[None]:
    if not is_interactive():
        yield
        return
    modes = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, modes)
