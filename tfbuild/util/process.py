"""The one place that starts processes. None of them outlives tfbuild."""

import ctypes
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from tfbuild.errors import Cancelled, Error

_T = TypeVar("_T")
_R = TypeVar("_R")
_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.1
_prctl = ctypes.CDLL(None).prctl
_running: set[int] = set()
_stoppers: set[Callable[[], None]] = set()
_cancelled = threading.Event()


class TimedOut(Exception):
    """A command was stopped at its time limit."""


@dataclass(frozen=True)
class Finished:
    """A process's exit status, and its output if that was captured."""

    status: int
    stdout: bytes = b""
    stderr: bytes = b""

    @property
    def error_text(self) -> str:
        return (self.stderr or self.stdout).decode(errors="replace").strip()


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    feed: bytes | None = None,
    log: Path | None = None,
    attached: bool = False,
    timeout: float | None = None,
    stop_file: Path | None = None,
    pass_fds: Sequence[int] = (),
    ends_by_itself: bool = False,
) -> Finished:
    """Runs with only `env`. Output is captured, appended to `log`, or left to the terminal.

    A program that `ends_by_itself` when tfbuild dies starts 10 ms sooner, as it needs no fork.
    Raises TimedOut once the process has been killed for taking over `timeout` seconds.
    """
    check_cancelled()
    with ExitStack() as stack:
        output: IO[bytes] | int = stack.enter_context(log.open("ab")) if log else subprocess.PIPE
        source = subprocess.DEVNULL if feed is None else subprocess.PIPE
        child = subprocess.Popen(
            argv,
            env=dict(env or {}),
            cwd=cwd,
            stdin=None if attached else source,
            stdout=None if attached else output,
            stderr=None if attached else output,
            start_new_session=not attached,
            umask=0o022,
            pass_fds=pass_fds,
            preexec_fn=None if ends_by_itself else _die_with_parent,
        )
        stack.enter_context(child)
        _running.add(child.pid)
        try:
            check_cancelled()
            with watchdog(child.kill, timeout, stop_file):
                stdout, stderr = child.communicate(feed)
        finally:
            _running.discard(child.pid)
            child.kill()
    check_cancelled()
    return Finished(child.returncode, stdout or b"", stderr or b"")


def output_of(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    feed: bytes | None = None,
) -> bytes:
    """The standard output. Raises Error if the process fails."""
    finished = run(argv, env=env, cwd=cwd, feed=feed)
    if finished.status:
        raise Error(f"{Path(argv[0]).name} failed: {finished.error_text}")
    return finished.stdout


@contextmanager
def watchdog(
    stop: Callable[[], None], timeout: float | None, stop_file: Path | None
) -> Iterator[None]:
    """Calls `stop` if the block takes over `timeout` seconds, or if `stop_file` appears.

    In the first case it raises TimedOut when the block then ends.
    """
    if not (timeout or stop_file):
        yield
        return
    deadline = time.monotonic() + (timeout or math.inf)
    finished = threading.Event()
    expired = threading.Event()

    def watch() -> None:
        while not finished.wait(_POLL_SECONDS):
            if time.monotonic() > deadline:
                expired.set()
            if expired.is_set() or (stop_file and os.path.lexists(stop_file)):
                stop()
                return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
    if expired.is_set():
        raise TimedOut


@contextmanager
def on_cancel(stop: Callable[[], None]) -> Iterator[None]:
    """For work that goes on outside this process's children."""
    _stoppers.add(stop)
    try:
        check_cancelled()
        yield
    finally:
        _stoppers.discard(stop)


def map_in_threads(work: Callable[[_T], _R], items: Iterable[_T], threads: int) -> list[_R]:
    """An error or Ctrl-C ends every running process, so that no thread is waited for long."""
    with ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(work, items))
        except BaseException:
            cancel_all()
            pool.shutdown(cancel_futures=True)
            raise


def cancel_all() -> None:
    """Kills every child, and has each thread unwind at its next check. It does not wait."""
    _cancelled.set()
    for pid in list(_running):
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
    for stop in list(_stoppers):
        threading.Thread(target=stop, daemon=True).start()


def resume() -> None:
    """Lets processes start again, once all threads that `cancel_all` stopped have unwound."""
    _cancelled.clear()


def check_cancelled() -> None:
    """Raises Cancelled after Ctrl-C. Long loops call it."""
    if _cancelled.is_set():
        raise Cancelled


def _die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL.value)
