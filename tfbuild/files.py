"""Reading what people save, writing atomically, and digests."""

import codecs
import hashlib
import itertools
import json
import os
import re
import shutil
import stat
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from tfbuild.errors import UsageError

MAX_TEXT_BYTES = 8 * 10**6
MAX_NESTING = 32
LFS_HEADER = b"version https://git-lfs.github.com/spec/v1\n"  # begins a git-lfs pointer
# tomllib needs quadratic time and memory for a dotted key, so a long one is refused unparsed.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = rf"(?m)(?:^|[{{,\[])(?:{_KEY_PART}){{{MAX_NESTING}}}"


def user_path(text: str) -> Path:
    """An absolute path, from one that may begin with ~."""
    try:
        return Path(text).expanduser().resolve()
    except RuntimeError as error:
        raise UsageError(f"{text}: {error}", "write the path in full") from None


def read_start(path: Path, size: int) -> bytes:
    """At most `size` bytes, for files that someone else decided the length of."""
    with path.open("rb") as file:
        return file.read(size)


def read_text(path: Path) -> str:
    """The text with LF line ends, whichever encoding and line ends an editor chose."""
    data = read_start(path, MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(
            f"{path} is over the limit of {format_size(MAX_TEXT_BYTES)}",
            "check that this is the file that was meant",
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8", "save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    too_deep = UsageError(
        f"{path} is nested over the limit of {MAX_NESTING} levels", "flatten its tables and arrays"
    )
    if re.search(_DEEP_KEY, text):
        raise too_deep
    try:
        # Floats stay text, so that a bare 3.10 is not taken for 3.1.
        document = tomllib.loads(text, parse_float=str)
    except RecursionError:
        raise too_deep from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}", "correct that line") from None
    except ValueError:
        raise UsageError(f"{path}: a number has too many digits", "correct it") from None
    if _is_deeper(document, MAX_NESTING):
        raise too_deep
    return document


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in children)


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
    """The same for a folder that is new or empty."""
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


def to_json(value: object) -> bytes:
    """For dataclasses and msgspec's structs too."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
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


def walk(
    folder: Path, skip: Callable[[str], bool] = lambda _: False, *, empty_folders: bool = False
) -> Iterator[str]:
    """The relative names of all files and links under `folder`, in a fixed order."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{folder}/{prefix}") as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        if empty_folders and prefix and not entries:
            yield prefix.removesuffix("/")
        for entry in entries:
            name = prefix + entry.name
            if skip(name):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(name + "/")
            else:
                yield name


def remove(path: Path) -> None:
    """Removes a file or a tree, however deep it is and whatever modes a build left on it."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        with suppress(OSError):
            _remove_by_flattening(path)


def _remove_by_flattening(top: Path) -> None:
    """Moves each folder up into `top` before emptying it, so that no path grows long."""
    token = os.urandom(6).hex()
    names = (top / f"{token}-{number}" for number in itertools.count())
    top.chmod(stat.S_IRWXU)
    pending = [top]
    while pending:
        folder = pending.pop()
        for child in list(folder.iterdir()):
            if child.is_symlink() or not child.is_dir():
                child.unlink()
            else:
                child.chmod(stat.S_IRWXU)
                pending.append(child.rename(next(names)))
        if folder != top:
            folder.rmdir()
    top.rmdir()


def format_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if size >= 10 or unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"
