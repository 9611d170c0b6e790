"""Changing a project's TOML file, and keeping its comments, layout and line ends."""

import codecs
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from tfbuild.files import write_atomically
from tfbuild.util.text import read_text

Table = MutableMapping[str, Any]
_LONGEST_LINE = 100


@contextmanager
def editing(path: Path, tool: str) -> Iterator[Table]:
    """The table `[tool.NAME]`, which is added at the end if need be. The block's end saves it."""
    data = path.read_bytes() if path.is_file() else b""
    old = read_text(path) if data else ""
    text = old
    if tool not in tomlkit.parse(old).get("tool", {}):
        while text and not text.endswith("\n\n"):
            text += "\n"
        text += f"[tool.{tool}]\n"
    document: Table = tomlkit.parse(text)
    yield document["tool"][tool]
    new = tomlkit.dumps(document)
    if new not in (old, text):
        mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        line_end = "\r\n" if b"\r\n" in data else "\n"
        write_atomically(path, mark + new.replace("\n", line_end).encode())


def set_value(table: Table, key: str, value: object) -> None:
    """A table becomes an inline one, and a long list gets a line for each item."""
    holder = tomlkit.array()
    holder.append(value)
    item = holder[0]
    if isinstance(value, list) and len(f"{key} = {item.as_string()}") > _LONGEST_LINE:
        item.multiline(True)
    table[key] = item


def add_override(table: Table, values: Mapping[str, object]) -> None:
    """Appends an entry to the table's `overrides`."""
    is_inline = isinstance(table.get("overrides"), Array)
    entry = tomlkit.inline_table() if is_inline else tomlkit.table()
    for key, value in values.items():
        set_value(entry, key, value)
    table.setdefault("overrides", tomlkit.aot())
    table["overrides"].append(entry)
    if not is_inline:
        entry.trivia.indent = "\n"


def key_of(table: Table, name: str) -> str:
    """As the file spells it, since a setting's name may have _ and capitals."""
    return next((key for key in table if _plain(key) == _plain(name)), name)


def _plain(key: str) -> str:
    return key.lower().replace("_", "-")


@contextmanager
def restored_on_failure(*paths: Path) -> Iterator[None]:
    """If the block raises, the files are as they were."""
    saved = {path: path.read_bytes() if path.is_file() else None for path in paths}
    try:
        yield
    except BaseException:
        for path, data in saved.items():
            if data is None:
                path.unlink(missing_ok=True)
            elif not path.is_file() or path.read_bytes() != data:
                write_atomically(path, data)
        raise
