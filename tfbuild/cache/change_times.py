"""An inode's change time, which no program can set back, as proof that a file is untouched."""

import mmap
import os
import time
from collections.abc import Callable

from tfbuild.cache.store import Cache

_LONGEST_TICK = 0.1  # seconds


def file_clock(cache: Cache) -> int:
    """The time that the cache's filesystem would give a change now."""
    probe = cache.run_folder / "clock"
    probe.touch()
    return probe.stat().st_ctime_ns


def wait_for_tick(cache: Cache) -> bool:
    """Afterwards, a change gets a later time than any before. False if the clock is too coarse."""
    start = file_clock(cache)
    deadline = time.monotonic() + _LONGEST_TICK
    while True:
        is_late = time.monotonic() > deadline
        if file_clock(cache) > start:
            return True
        if is_late:
            return False
        time.sleep(0.001)


def has_reliable_change_times(cache: Cache) -> bool:
    """Some filesystems show another time there, and tmpfs overlooks writes through mmap."""
    with cache.scratch() as folder:
        probe = folder / "probe"
        probe.write_bytes(b"1")

        def write_and_hide() -> None:
            before = probe.stat()
            probe.write_bytes(b"2")
            os.utime(probe, ns=(before.st_atime_ns, before.st_mtime_ns))

        def write_mapped() -> None:
            with probe.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
                content[0] += 1

        def is_noticed(change: Callable[[], None]) -> bool:
            before = probe.stat().st_ctime_ns
            if not wait_for_tick(cache):
                return False
            change()
            return probe.stat().st_ctime_ns > before

        try:
            return is_noticed(write_and_hide) and is_noticed(write_mapped)
        except OSError:
            return False
