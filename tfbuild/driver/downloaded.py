"""Telling how much a run had to download."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import filesize

from tfbuild.util import events

_WORTH_TELLING = 10**6


@contextmanager
def telling_downloads() -> Iterator[None]:
    """uv fetches the Python packages, and does not say how large they are."""
    sizes: list[int] = []

    def count(event: events.Event) -> None:
        if event.kind == "received":
            sizes.append(int(event.text))

    with events.listening(count):
        yield
    if sum(sizes) >= _WORTH_TELLING:
        events.note(f"downloaded {filesize.decimal(sum(sizes))}, not counting Python packages")
