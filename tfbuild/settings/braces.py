"""Expanding {a,b} and {9..12} in a pattern, as a shell does."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import islice

MAX_LENGTH = 1000
MAX_EXPANSIONS = 1000
_INNERMOST = re.compile(r"\{([^{}]*,[^{}]*|(\d+)\.\.(\d+))\}")


@cache
def expand(pattern: str) -> tuple[str, ...]:
    """Raises ValueError for a pattern that is over a limit."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a pattern is over the limit of {MAX_LENGTH:,} characters; shorten it")
    done, pending, seen = [], [pattern], {pattern}
    while pending:
        text = pending.pop()
        braces = _INNERMOST.search(text)
        if not braces:
            done.append(text)
            continue
        for choice in islice(_choices(braces), MAX_EXPANSIONS + 1):
            expanded = f"{text[: braces.start()]}{choice}{text[braces.end() :]}"
            if expanded not in seen:
                seen.add(expanded)
                pending.append(expanded)
        if len(done) + len(pending) > MAX_EXPANSIONS or len(seen) > 10 * MAX_EXPANSIONS:
            raise ValueError(
                f"its braces expand past the limit of {MAX_EXPANSIONS:,}; use * instead"
            )
    return tuple(done)


def _choices(braces: re.Match[str]) -> Iterable[object]:
    if not braces[2]:
        return braces[1].split(",")
    low, high = sorted((int(braces[2]), int(braces[3])))
    return range(low, high + 1)
