"""Compiled crates, in the project's folder of objects. A damaged entry is a miss."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import IO

from . import keys
from .call import Call

_FOLDER = "/run/ccache/rust"
_OUTPUTS = ("{}", "{}.d", "lib{}.rlib", "lib{}.rmeta", "lib{}.so")


def _path(key: str) -> str:
    return f"{_FOLDER}/{key[:2]}/{key[2:]}"


def restore(call: Call, key: str) -> bool:
    """Whether the crate's outputs were there, and are now in place."""
    try:
        with open(_path(key)) as file:
            entry = _path(keys.full_key(key, keys.Reads(*json.load(file))))
        with zipfile.ZipFile(entry) as archive:
            for member in archive.infolist():
                path = os.path.join(call.last("--out-dir"), os.path.basename(member.filename))
                with archive.open(member) as source, _replacing(path) as output:
                    shutil.copyfileobj(source, output, 1 << 20)
                os.chmod(path, member.external_attr >> 16 & 0o755)
        for used in (_path(key), entry):
            os.utime(used)  # pruning goes by this
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
        return False
    return True


def keep(call: Call, key: str) -> None:
    """After compiling. A full disk fails the build elsewhere, with a better message."""
    with contextlib.suppress(OSError):
        reads = keys.reads_of(call)
        if reads is None:
            return
        entry = _path(keys.full_key(key, reads))
        with _replacing(entry) as file, zipfile.ZipFile(file, "w") as archive:
            for path in filter(os.path.isfile, map(call.output, _OUTPUTS)):
                archive.write(path, os.path.basename(path))
        with _replacing(_path(key)) as file:
            file.write(json.dumps(reads).encode())


@contextlib.contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.NamedTemporaryFile(
        suffix=".tmp", dir=os.path.dirname(path), delete=False
    ) as file:
        yield file
    os.replace(file.name, path)
