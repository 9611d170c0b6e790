"""Work that goes on in a thread while the caller does something else."""

import importlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Nothing has to wait for the thread, not even the interpreter as it exits."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextmanager
def importing(*modules: str) -> Iterator[None]:
    """For those that are slow to import, and are needed once the block's command has ended."""
    imported = in_thread(lambda: [importlib.import_module(name) for name in modules])
    try:
        yield
    finally:
        imported.result()
