"""Telling the listeners what a command writes to its log, while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tfbuild.steps.workspace.excerpt import without_controls
from tfbuild.util import events
from tfbuild.util.periodic import periodically

_POLL_SECONDS = 0.2
_BLOCK_BYTES = 1 << 20


@contextmanager
def following(log: Path, subject: str) -> Iterator[None]:
    """Emits what the block appends to `log`, in whole lines: half a secret cannot be masked."""
    with log.open("rb") as file:
        file.seek(log.stat().st_size)
        with periodically(_POLL_SECONDS, lambda: _emit_lines(file, subject)):
            yield
        _emit_lines(file, subject, is_last=True)


def _emit_lines(file: BinaryIO, subject: str, *, is_last: bool = False) -> None:
    """A line that is longer than a block is left out."""
    while block := file.read(_BLOCK_BYTES):
        is_end = len(block) < _BLOCK_BYTES
        length = len(block) if is_last and is_end else block.rfind(b"\n") + 1
        if length or is_end:
            file.seek(length - len(block), 1)
        if text := block[:length].decode(errors="replace").rstrip():
            events.emit("output", subject, without_controls(text))
        if is_end:
            return
