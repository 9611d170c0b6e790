"""The cores that a run's compilers and tests take in turn."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tfbuild.cache import Cache, locked


class Cores:
    """`folder` has a lock file per core. Builds get it read-only, but for `twins`."""

    def __init__(self, count: int, cache: Cache) -> None:
        self.count = count
        self.folder = cache.folder()
        (self.folder / "twins").mkdir()  # which tfbuild never opens
        (self.folder / "queue").touch()
        for number in range(count):
            (self.folder / f"core-{number}").touch()

    @contextmanager
    def hold_one(self) -> Iterator[None]:
        """Waits for a free core, and holds it."""
        with ExitStack() as held:
            with locked(self.folder / "queue"):
                held.enter_context(locked(*self.folder.glob("core-*")))
            yield
