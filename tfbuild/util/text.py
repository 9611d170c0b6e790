"""Reading the text and TOML files that people write, within limits of size and nesting."""

import re
import tomllib
from pathlib import Path
from typing import Any

from rich import filesize

from tfbuild.errors import UsageError

MAX_TEXT_BYTES = 8 * 10**6
MAX_NESTING = 32
# tomllib needs quadratic time and memory for a dotted key, so a long one is refused unparsed.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = rf"(?m)(?:^|[{{,\[])(?:{_KEY_PART}){{{MAX_NESTING}}}"


def read_start(path: Path, size: int) -> bytes:
    """At most `size` bytes, for files that someone else decided the length of."""
    with path.open("rb") as file:
        return file.read(size)


def read_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """The text with LF line ends, and without a byte order mark."""
    data = read_start(path, MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise UsageError(
            f"{path} is over the limit of {filesize.decimal(MAX_TEXT_BYTES)}",
            "check that this is the file that was meant",
        )
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8", "save the file as UTF-8") from None
    if "\0" in text:
        raise UsageError(f"{path} has null characters, as UTF-16 does", "save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    """The document, with floats left as text. Any fault raises UsageError."""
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


def read_toml_1_1(path: Path) -> dict[str, Any]:
    """For another tool's file that may be TOML 1.1, which tomllib does not read."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(read_text(path)).unwrap()
    except (TOMLKitError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}", "correct that line") from None


def table_at(document: object, *keys: str) -> dict[str, Any]:
    """The table under these keys; empty if anything else is there."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(child, levels - 1) for child in children)
