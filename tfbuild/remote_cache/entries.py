"""Folders in the remote cache, in the layout of Bazel's HTTP caches.

`cas/SHA256` holds a file's content. `ac/KEY` points to a listing in `cas`, which repeats the key
and names the folder's files. So every byte that is used has been checked against a hash.
"""

import hashlib
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Annotated

import msgspec

from tfbuild.network.http import NotFound
from tfbuild.remote_cache.server import Server, Transfer
from tfbuild.util.digests import sha256_of

_MAX_LISTING_BYTES = 32 * 10**6
_MAX_POINTER_BYTES = 10**5
_JSON = "application/json"
_BYTES = "application/octet-stream"
_Sha256 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class File(msgspec.Struct, frozen=True, array_like=True):
    name: str
    sha256: _Sha256
    size: Annotated[int, msgspec.Meta(ge=0)]


class _Listing(msgspec.Struct):
    key: str
    files: list[File]


class _Digest(msgspec.Struct, rename="camel"):
    hash: _Sha256
    size_bytes: str


class _Output(msgspec.Struct):
    path: str
    digest: _Digest


class _Pointer(msgspec.Struct, rename="camel"):
    """An ActionResult of the Remote Execution API, as bazel-remote takes nothing else in `ac`."""

    output_files: tuple[_Output]


class _Damaged(Exception):
    pass


class Entries:
    """No method raises for the server's faults. They are misses."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._damaged: set[str] = set()  # hashes whose blobs must be sent again

    def listing(self, key: str) -> list[File] | None:
        found = self.server.each("read", self._read_listing, [key])
        return found[0] if found else None

    def download(self, files: Sequence[File], folder: Path) -> list[File]:
        """Returns those that arrived whole."""

        def fetch(transfer: Transfer, file: File) -> File | None:
            path = folder / file.name
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as output:
                    self._read_blob(transfer, file.sha256, file.size, output)
            except (_Damaged, FileExistsError, NotADirectoryError):
                self.server.report_damage()
                return None
            return file

        return list(filter(None, self.server.each("read", fetch, files) or ()))

    def upload(self, keys: Sequence[str], folder: Path, names: Iterable[str]) -> None:
        """A key is written last, so that it never leads to a part of the folder."""
        files = self.upload_files(folder, names)
        if files is not None:
            self.publish(keys, files)

    def upload_files(self, folder: Path, names: Iterable[str]) -> list[File] | None:
        """None unless the server has them all now."""
        files = [
            File(name, sha256_of(folder / name), (folder / name).stat().st_size) for name in names
        ]

        def send(transfer: Transfer, file: File) -> None:
            path = f"cas/{file.sha256}"
            if file.sha256 in self._damaged or not transfer.has(path, file.size):
                with (folder / file.name).open("rb") as body:
                    transfer.put(path, body, file.size, _BYTES)

        blobs = {file.sha256: file for file in files if file.size > 0}
        return None if self.server.each("write", send, blobs.values()) is None else files

    def publish(self, keys: Sequence[str], files: list[File]) -> None:
        """Has each key list these files, which must have been uploaded."""

        def write(transfer: Transfer, key: str) -> None:
            listing = msgspec.json.encode(_Listing(key, files))
            digest = _Digest(hashlib.sha256(listing).hexdigest(), str(len(listing)))
            pointer = msgspec.json.encode(_Pointer((_Output("listing", digest),)))
            transfer.put(f"cas/{digest.hash}", io.BytesIO(listing), len(listing), _BYTES)
            transfer.put(_path_of(key), io.BytesIO(pointer), len(pointer), _JSON)

        self.server.each("write", write, keys)

    def _read_listing(self, transfer: Transfer, key: str) -> list[File] | None:
        answer = io.BytesIO()
        content = io.BytesIO()
        try:
            _copy(transfer.get(_path_of(key), {"Accept": _JSON}), answer, _MAX_POINTER_BYTES)
            digest = msgspec.json.decode(answer.getvalue(), type=_Pointer).output_files[0].digest
            size = min(int(digest.size_bytes), _MAX_LISTING_BYTES)
            self._read_blob(transfer, digest.hash, size, content)
            listing = msgspec.json.decode(content.getvalue(), type=_Listing)
            if listing.key != key or not all(_is_inner(file.name) for file in listing.files):
                raise _Damaged
        except NotFound:
            return None
        except (_Damaged, msgspec.DecodeError, ValueError, RecursionError):
            self.server.report_damage()
            return None
        return listing.files

    def _read_blob(self, transfer: Transfer, sha256: str, size: int, output: IO[bytes]) -> None:
        try:
            # Stores differ on whether they have the empty blob, so it is never sent.
            if size > 0 and _copy(transfer.get(f"cas/{sha256}", {}), output, size) != sha256:
                raise _Damaged
        except (NotFound, _Damaged):
            self._damaged.add(sha256)
            raise _Damaged from None


def _copy(blocks: Iterable[bytes], output: IO[bytes], limit: int) -> str:
    """Returns the SHA-256."""
    hasher = hashlib.sha256()
    for block in blocks:
        if output.tell() + len(block) > limit:
            raise _Damaged
        hasher.update(block)
        output.write(block)
    return hasher.hexdigest()


def _path_of(key: str) -> str:
    return f"ac/{hashlib.sha256(f'tfbuild 1 {key}'.encode()).hexdigest()}"


def _is_inner(name: str) -> bool:
    parts = name.split("/")
    is_short = len(name.encode()) < 1000 and all(len(part.encode()) < 256 for part in parts)
    return is_short and name.isprintable() and {"", ".", ".."}.isdisjoint(parts)
