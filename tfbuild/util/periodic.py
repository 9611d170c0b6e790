"""Doing something from time to time while other work goes on."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tfbuild.errors import Cancelled


@contextmanager
def periodically(seconds: float, work: Callable[[], object]) -> Iterator[None]:
    """Calls `work` in a thread, with this pause before each call. The block ends after the last."""
    finished = threading.Event()

    def repeat() -> None:
        with suppress(Cancelled):
            while not finished.wait(seconds):
                work()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
