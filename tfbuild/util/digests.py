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
    plain = msgspec.to_builtins(values, enc_hook=os.fspath, order="deterministic")
    # Locks hold such digests, so the encoding must stay. msgspec's takes no name that is not UTF-8.
    text = json.dumps(plain, ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]
