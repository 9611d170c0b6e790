"""Expanding {a,b} and {9..12} in a pattern, as a shell does."""

from functools import cache

import bracex

MAX_LENGTH = 1000
MAX_EXPANSIONS = 1000


@cache
def expand(pattern: str) -> tuple[str, ...]:
    """Raises ValueError for a pattern that is over a limit."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a pattern is over the limit of {MAX_LENGTH:,} characters; shorten it")
    try:
        return tuple(bracex.expand(pattern, keep_escapes=True, limit=MAX_EXPANSIONS))
    except (bracex.ExpansionLimitException, RecursionError):
        message = f"its braces expand past the limit of {MAX_EXPANSIONS:,}; use * instead"
        raise ValueError(message) from None
