"""Making and finding entries. Each is `KIND/KEY/data`, and appears whole or not at all."""

import fcntl
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tfbuild.cache import listing
from tfbuild.errors import UsageError
from tfbuild.util import events, process
from tfbuild.util.trees import remove

_CANCEL_SECONDS = 0.2
_RUN = "tfbuild-"  # the cache may be in a folder that has a `runs` of its own


def default_root() -> Path:
    """TFBUILD_CACHE_DIR, or the user's cache folder."""
    try:
        if chosen := os.environ.get("TFBUILD_CACHE_DIR"):
            return Path(chosen).expanduser().resolve()
        import platformdirs

        return platformdirs.user_cache_path("tfbuild").expanduser().resolve()
    except RuntimeError as error:
        raise UsageError(
            f"there is no place for the cache: {error}", "set TFBUILD_CACHE_DIR to an absolute path"
        ) from None


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(*paths: Path) -> Iterator[None]:
    """Holds whichever of the lock files is free first; waits in a way that Ctrl-C can end."""
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("a")) for path in paths]
        while not any(try_lock(file.fileno()) for file in files):
            process.check_cancelled()
            time.sleep(0.005)
        yield


class Cache:
    """One run's view of the cache. Use it as a context manager."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.grew = False
        self._checked: set[Path] = set()
        self._folders: dict[str, Path] = {}
        self._turns: dict[str, threading.Lock] = {}
        self._stack = ExitStack()

    @property
    def uv_folder(self) -> Path:
        """Not `uv`, which is the user's own if the cache is in ~/.cache itself."""
        return self.root / "tfbuild-uv"

    def __enter__(self) -> "Cache":
        for name in ("locks", "runs"):
            (self.root / name).mkdir(parents=True, exist_ok=True)
        with self.lock("runs"):
            self.run_folder = Path(tempfile.mkdtemp(prefix=_RUN, dir=self.root / "runs"))
            self._stack.enter_context(locked(self.run_folder / "alive"))
            self.began = (self.run_folder / "alive").stat().st_mtime
            dead = [
                run for run in self.root.glob(f"runs/{_RUN}*") if not start_time_if_running(run)
            ]
        for run in dead:
            remove(run)
        return self

    def __exit__(self, *_: object) -> None:
        remove(self.run_folder)
        self._stack.close()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Holds a named lock against other threads and processes."""
        # Threads sleep until it is their turn, so only one of them polls the file.
        turn = self._turns.setdefault(name, threading.Lock())
        while not turn.acquire(timeout=_CANCEL_SECONDS):
            process.check_cancelled()
        try:
            with locked(self.root / "locks" / name):
                yield
        finally:
            turn.release()

    def folder(self) -> Path:
        """A new folder that lasts until the run ends."""
        return Path(tempfile.mkdtemp(dir=self.run_folder))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A new folder that lasts until the block ends."""
        folder = self.folder()
        try:
            yield folder
        finally:
            remove(folder)

    def has(self, kind: str, key: str) -> bool:
        """A quick look, which checks nothing."""
        return (self.root / kind / key).exists()

    def find(self, kind: str, key: str) -> Path | None:
        """The entry's folder, if it exists and is intact."""
        entry = self._entry(kind, key)
        with self.lock(f"{kind}-{key}"):
            return entry / "data" if self._is_usable(entry) else None

    def get(self, kind: str, key: str, make: Callable[[Path], object]) -> Path:
        """The entry's folder. If there is none, `make` fills an empty one."""
        entry = self._entry(kind, key)
        with self.lock(f"{kind}-{key}"):
            if not self._is_usable(entry):
                with self.scratch() as staging:
                    (staging / "data").mkdir()
                    make(staging / "data")
                    listing.record(staging)
                    process.check_cancelled()  # a killed helper may have left it half made
                    entry.parent.mkdir(exist_ok=True)
                    staging.rename(entry)
                self._checked.add(entry)
                self.grew = True
        return entry / "data"

    def check_again(self) -> None:
        """Has each entry checked before its next use, as if this were a new run."""
        self._checked.clear()

    def forget(self, kind: str, key: str) -> None:
        """Removes an entry."""
        with self.lock(f"{kind}-{key}"):
            self.discard(self._entry(kind, key))

    def discard(self, path: Path) -> None:
        """Removes a path at once, by moving it away first. It takes no lock."""
        self._checked.discard(path)
        if os.path.lexists(path):
            if path.is_dir() and not path.is_symlink():
                path.chmod(0o700)  # moving a folder writes to it
            with self.scratch() as trash:
                path.rename(trash / "entry")

    def other_runs_began(self) -> float | None:
        """When the oldest other live run began. It may be using anything touched since."""
        with self.lock("runs"):
            return min(self._other_runs(), default=None)

    def discard_if_alone(self, path: Path) -> bool:
        """Removes a path unless another run is alive. Returns whether it did."""
        with self.lock("runs"):
            alone = not self._other_runs()
            if alone:
                self.discard(path)
        return alone

    def _entry(self, kind: str, key: str) -> Path:
        """Without links, as callers compare it with resolved paths."""
        if kind not in self._folders:
            self._folders[kind] = (self.root / kind).resolve()
        return self._folders[kind] / key

    def _other_runs(self) -> list[float]:
        others = (run for run in (self.root / "runs").iterdir() if run != self.run_folder)
        return list(filter(None, map(start_time_if_running, others)))

    def _is_usable(self, entry: Path) -> bool:
        if entry in self._checked:
            return True
        if not os.path.lexists(entry):
            return False
        if not listing.is_intact(entry):
            events.warn(f"cache entry {entry.parent.name}/{entry.name} is damaged; making it again")
            self.discard(entry)
            return False
        os.utime(entry / listing.NAME)
        self._checked.add(entry)
        return True


def start_time_if_running(run: Path) -> float | None:
    """None unless the run's process still holds its lock."""
    try:
        with (run / "alive").open() as file:
            return None if try_lock(file.fileno()) else os.fstat(file.fileno()).st_mtime
    except OSError:
        return None
