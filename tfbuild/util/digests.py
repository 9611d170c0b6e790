"""Hashes of files, and the short digests that cache keys are made of."""

import hashlib
import json
import os
from pathlib import Path

import msgspec


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: object) -> str:
    """A short key for plain data, dataclasses included."""
    try:
        encoded = msgspec.json.encode(values, enc_hook=os.fspath, order="deterministic")
    except UnicodeEncodeError:  # a name or a variable that is not UTF-8
        plain = msgspec.to_builtins(values, enc_hook=os.fspath, order="deterministic")
        encoded = json.dumps(plain).encode()
    return hashlib.sha256(encoded).hexdigest()[:24]
