"""Noticing that nobody wants a task's result any longer. Dask itself lets such a task run on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfbuild.cache import Cache
from tfbuild.util.periodic import periodically

_CHECK_SECONDS = 0.2


@contextmanager
def stop_file(dask_worker: Any, cache: Cache) -> Iterator[Path]:
    """It appears once this thread's task is cancelled, as when its client has gone."""
    key = dask_worker.get_current_task()

    def check() -> None:
        task = dask_worker.state.tasks.get(key)
        is_closing = dask_worker.status.name in ("closing", "closed")
        if is_closing or task is None or task.state == "cancelled":
            (folder / "stop").touch()

    with cache.scratch() as folder, periodically(_CHECK_SECONDS, check):
        yield folder / "stop"
