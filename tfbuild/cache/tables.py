"""Large tables of plain values, quick to read. Unlike msgspec, marshal takes any file name."""

import hashlib
import marshal
from pathlib import Path
from typing import Any

from tfbuild.files import write_atomically

_FORMAT = 4
_HASH_BYTES = 32


def write(path: Path, table: Any) -> None:
    data = marshal.dumps(table, _FORMAT)
    write_atomically(path, hashlib.sha256(data).digest() + data)


def read(path: Path) -> Any:
    """None if the file is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    expected = content[:_HASH_BYTES]
    data = content[_HASH_BYTES:]
    return marshal.loads(data) if hashlib.sha256(data).digest() == expected else None
