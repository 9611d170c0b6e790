"""Moving blobs in batches that are small enough for the scheduler to pass on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfbuild.cluster.listings import Blobs, Damaged, Entry, files_in
from tfbuild.util.digests import sha256_of

_BATCH_BYTES = 4 << 20


class Piece(NamedTuple):
    """A part of a blob."""

    sha256: str
    offset: int
    length: int
    is_last: bool


def batches(entries: Iterable[Entry], wanted: set[str]) -> Iterator[list[Piece]]:
    """The `wanted` blobs of these entries, each once and in order."""
    sizes = {entry.content: entry.size for entry in files_in(entries) if entry.content in wanted}
    batch: list[Piece] = []
    room = _BATCH_BYTES
    for sha256, size in sizes.items():
        for offset in range(0, max(size, 1), _BATCH_BYTES):
            length = min(size - offset, _BATCH_BYTES)
            if length > room:
                yield batch
                batch = []
                room = _BATCH_BYTES
            batch.append(Piece(sha256, offset, length, offset + length == size))
            room -= length
    if batch:
        yield batch


def read(batch: Sequence[Piece], path_of: Callable[[str], Path]) -> bytes:
    """The pieces, one after another."""
    parts = []
    for piece in batch:
        with path_of(piece.sha256).open("rb") as file:
            file.seek(piece.offset)
            parts.append(file.read(piece.length))
    return b"".join(parts)


def write(batch: Sequence[Piece], data: bytes, blobs: Blobs, scratch: Path) -> None:
    """A blob grows in `scratch` until it is whole. Raises Damaged unless it then has its hash."""
    start = 0
    for piece in batch:
        partial = scratch / blobs.path(piece.sha256).name
        with partial.open("ab" if piece.offset else "wb") as file:
            file.write(memoryview(data)[start : start + piece.length])
        start += piece.length
        if piece.is_last:
            if sha256_of(partial) != piece.sha256:
                raise Damaged(f"a file arrived without its hash, {piece.sha256}")
            blobs.adopt(partial, piece.sha256)


def fetch(
    entries: Sequence[Entry],
    read_batch: Callable[[list[Piece]], bytes],
    blobs: Blobs,
    scratch: Path,
) -> None:
    """Gets the blobs that `blobs` lacks."""
    lacking = blobs.lacking(entry.content for entry in files_in(entries))
    for batch in batches(entries, lacking):
        write(batch, read_batch(batch), blobs, scratch)
