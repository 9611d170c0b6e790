"""How many compilers this machine can run at once, within its cgroup's limits."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

MEMORY_PER_JOB = 1500 << 20


def available_jobs(root: Path = Path("/")) -> int:
    """The number of cores, or fewer if the memory would not last."""
    cores = [len(os.sched_getaffinity(0))]
    for folder in _cgroups(root):
        quota = _numbers(folder, "cpu.max") or _numbers(
            folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2:
            cores.append(math.ceil(quota[0] / quota[1]))
    return max(1, min(*cores, _memory(root) // MEMORY_PER_JOB))


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that compilers may take together. The rest is for tfbuild and the backends."""
    return _memory(root) * 9 // 10


def _memory(root: Path) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _cgroups(root):
        limits += _numbers(folder, "memory.max") + _numbers(folder, "memory.limit_in_bytes")
    return min(limits)


def _cgroups(root: Path) -> Iterator[Path]:
    """This process's groups and their parents, in cgroup version 1 or 2."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        for each in (Path(group), *Path(group).parents):
            yield root / "sys/fs/cgroup" / controllers / each.relative_to("/")


def _numbers(folder: Path, *names: str) -> list[int]:
    """A missing limit reads as max or -1, and is left out."""
    return [int(word) for name in names for word in _text(folder / name).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for memory since the machine started."""
    counts = dict(line.split() for line in _text(Path("/proc/vmstat")).splitlines())
    return int(counts.get("oom_kill", 0))
