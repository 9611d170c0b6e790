"""The cores and the memory that a run's compilers and tests take in turn."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfbuild.cache import locked, try_lock

_QUEUES = ("queue", "memory-queue", "preprocessor-queue")


@dataclass(frozen=True)
class Cores:
    """`folder` has the lock files that the launcher takes. Builds can write only to `twins`."""

    count: int
    folder: Path

    @classmethod
    def create(cls, count: int, memory: int, folder: Path) -> "Cores":
        """`memory` is in bytes, and `folder` is empty."""
        (folder / "twins").mkdir()  # which tfbuild never opens
        (folder / "cores").write_text(str(count))
        (folder / "memory").write_text(str(memory >> 20))
        for name in _QUEUES:
            (folder / name).touch()
        for number in range(count):
            (folder / f"core-{number}").touch()
            (folder / f"preprocessor-{number}").touch()
        return cls(count, folder)

    @contextmanager
    def hold_one(self) -> Iterator[None]:
        """Waits for a free core, and holds it."""
        with ExitStack() as held:
            with locked(self.folder / "queue"):
                held.enter_context(locked(*self.folder.glob("core-*")))
            yield

    @contextmanager
    def hold_one_if_idle(self) -> Iterator[bool]:
        """Holds a core if one is free and nothing is in the queue. Yields whether it does."""
        with ExitStack() as files:
            cores = (files.enter_context(path.open()) for path in self.folder.glob("core-*"))
            with (self.folder / "queue").open() as queue:
                is_held = try_lock(queue.fileno()) and any(
                    try_lock(each.fileno()) for each in cores
                )
            yield is_held
