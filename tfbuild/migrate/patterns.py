"""Short selectors for a set of builds."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from tfbuild.settings.cibuildwheel_builds import Build


def patterns_for(wanted: Collection[Build], unwanted: Collection[Build]) -> list[str]:
    """Few patterns that match all of `wanted` and none of `unwanted`."""
    candidates = dict.fromkeys(pattern for build in wanted for pattern in _patterns_of(build))
    matched = {
        pattern: {build for build in wanted if fnmatchcase(build.id, pattern)}
        for pattern in candidates
        if not any(fnmatchcase(build.id, pattern) for build in unwanted)
    }
    chosen = []
    left = set(wanted)
    while left:
        best = max(matched, key=lambda pattern: len(matched[pattern] & left))
        chosen.append(best)
        left -= matched[best]
    return chosen


def _patterns_of(build: Build) -> Iterator[str]:
    """Of those that match the same builds, the first is taken."""
    family = "win*" if build.platform == "windows" else f"{build.system.partition('_')[0]}_*"
    kind = "cp3*t" if build.python.endswith("t") else f"{build.python[:2]}*"
    for python in ("*", kind, build.python):
        for system in ("*", family, build.system):
            yield f"{python}-{system}"
