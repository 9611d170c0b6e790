"""What is happening, told to whoever listens. Nothing here prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

Kind = Literal["begin", "progress", "output", "end", "note", "detail", "warning", "received"]


class Event(NamedTuple):
    """A message about a `subject`, such as a target's id or a file's name."""

    kind: Kind
    subject: str
    text: str


_listeners: list[Callable[[Event], None]] = []


@contextmanager
def listening(listener: Callable[[Event], None]) -> Iterator[None]:
    """Passes every event to `listener` until the block ends."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def emit(kind: Kind, subject: str, text: str) -> None:
    for listener in _listeners:
        listener(Event(kind, subject, text))


def received(size: int) -> None:
    """Tells of a download of this many bytes."""
    emit("received", "", str(size))


def note(text: str, subject: str = "") -> None:
    emit("note", subject, text)


def warn(text: str, subject: str = "") -> None:
    emit("warning", subject, text)


@contextmanager
def activity(subject: str, text: str) -> Iterator[None]:
    """Reports the block's beginning and end."""
    emit("begin", subject, text)
    try:
        yield
    finally:
        emit("end", subject, text)
