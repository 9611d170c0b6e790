"""Plain data and JSON, also where a file name or a variable is not UTF-8."""

from collections.abc import Callable
from typing import Any

import msgspec


def to_json(value: object) -> bytes:
    """For dataclasses and msgspec's structs too."""
    return msgspec.json.encode(map_strings(printable, msgspec.to_builtins(value)))


def map_strings(change: Callable[[str], str], data: Any) -> Any:
    """Plain data with each string changed. The keys of tables stay."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, dict):
        return {key: map_strings(change, value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [map_strings(change, value) for value in data]
    return data


def printable(text: str) -> str:
    """Spells out the bytes of a name that is not UTF-8, so that any file can hold it."""
    return text.encode(errors="backslashreplace").decode()
