"""The times of a copy's files, by which make, Cython and others tell what is out of date.

The copy keeps the order in which files changed, and nothing else of the clock. For committed files
the order is their history's, which every clone shares; for the rest it is the checkout's. All lie
within one second, so `__TIMESTAMP__` and archives made by a build do not show it.
"""

import posixpath
from collections.abc import Mapping, Sequence, Set

FILE_TIME = 946684800
# Files written closer together than this were copied or checked out, in no telling order.
AT_ONCE = 10**8  # nanoseconds
_STEP = 1000  # Python's float times tell microseconds apart


def recent_changes(modified: Mapping[str, int], committed: Set[str]) -> list[list[str]]:
    """Uncommitted files, and all that changed after them, in groups from oldest to newest."""
    first = min((time for name, time in modified.items() if name not in committed), default=None)
    if first is None:
        return []
    groups: list[list[str]] = []
    previous = 0
    for name in sorted(modified, key=modified.__getitem__):
        if name not in committed or modified[name] > first + AT_ONCE:
            if not groups or modified[name] > previous + AT_ONCE:
                groups.append([])
            groups[-1].append(name)
            previous = modified[name]
    return [sorted(group) for group in groups]


def times_of(
    names: Set[str], history: Mapping[str, tuple[int, ...]], recent: Sequence[Sequence[str]]
) -> dict[str, int]:
    """In nanoseconds. `history` has a key for each committed file that sorts older ones first."""
    keys = {name: (0, *history.get(name, ())) for name in names}
    for number, group in enumerate(recent, 1):
        keys |= dict.fromkeys(group, (number,))
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys.values())))}
    return {name: FILE_TIME * 10**9 + ranks[key] * _STEP for name, key in keys.items()}


def tied_with_source(times: Mapping[str, int], outputs: Set[str]) -> set[str]:
    """Those of Cython's `outputs` that may or may not be older than their source."""
    return {
        name
        for name in outputs
        for suffix in (".pyx", ".py")
        if times.get(posixpath.splitext(name)[0] + suffix) == times[name]
    }
