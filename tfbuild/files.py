"""Paths and atomic writes."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tfbuild.errors import UsageError
from tfbuild.util.trees import remove

LFS_HEADER = b"version https://git-lfs.github.com/spec/v1\n"  # begins a git-lfs pointer


def user_path(text: str) -> Path:
    """An absolute path, from one that may begin with ~."""
    try:
        return Path(text).expanduser().resolve()
    except RuntimeError as error:
        raise UsageError(f"{text}: {error}", "write the path in full") from None


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Names `path` in an error of write(), which knows no file name."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` when the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with writing_to(path):
            yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A temporary folder that becomes `path`, which must be new or empty."""
    path = path.resolve()
    temporary = path.with_name(f".{os.urandom(6).hex()}.partial")
    temporary.mkdir(parents=True)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        remove(temporary)


def write_atomically(path: Path, content: str | bytes) -> None:
    write_together({path: content})


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Replaces no file until every one has been written in full."""
    with ExitStack() as stack:
        for path, content in contents.items():
            data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
            stack.enter_context(replacing(path)).write_bytes(data)
