"""How each kind of value is read, merged and shown. Parsers raise ValueError with the cause."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tfbuild.settings.pip_arguments import takes_value

Pairs = tuple[tuple[str, str], ...]


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"expected text, not {value!r}")
    if "\0" in str(value):
        raise ValueError("text cannot hold a NUL character")
    return str(value)


def stripped(value: object) -> str:
    return text(value).strip()


def boolean(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"expected true or false, not {value!r}")
    return word in ("true", "1", "yes", "on")


def words(value: str) -> list[str]:
    return value.replace(",", " ").split()


def shell_words(value: str) -> list[str]:
    try:
        return shlex.split(value)
    except ValueError:
        raise ValueError(f"a quote is not closed in {value!r}") from None


def specs(value: str) -> list[str]:
    """Splits `a b>=1, c >= 2, <3` wherever a new name begins."""
    if ";" in value and value[:1] not in "'\"":
        return [value]
    if "'" in value or '"' in value:
        return shell_words(value)
    return re.split(r"(?<![@\s,])[\s,]+(?=[A-Za-z_])(?![^\[]*\])", value.strip(", \t\n"))


@dataclass(frozen=True)
class Scalar:
    """A single value, which a later one replaces. The other kinds extend it."""

    item: Callable[[object], Any] = stripped
    json_types: tuple[str, ...] = ("string",)
    repeats = False

    def parse(self, value: object) -> Any:
        """From TOML or a variable."""
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        return self.item(value)

    def parse_flag(self, value: str) -> Any:
        """From one occurrence of a flag."""
        return self.parse(value)

    def merge(self, first: Any, second: Any) -> Any:
        """The value when `second` is appended to `first`."""
        return second

    def show(self, value: Any) -> object:
        """As plain data, which `parse` accepts again."""
        return value

    def schema(self) -> dict[str, object]:
        return {"type": list(self.json_types)}


@dataclass(frozen=True)
class Command(Scalar):
    """A shell command. The items of a list are joined with &&."""

    json_types: tuple[str, ...] = ("string", "array")

    def parse(self, value: object) -> str:
        lines = value if isinstance(value, list) else [value]
        return " && ".join(filter(None, map(stripped, lines)))


@dataclass(frozen=True)
class List(Scalar):
    """A list, or one string that `split` takes apart. A flag is split only if `flag_splits`."""

    split: Callable[[str], list[str]] = words
    flag_splits: bool = True
    unique: bool = True
    json_types: tuple[str, ...] = ("array", "string", "number")
    repeats = True

    def parse(self, value: object) -> tuple[Any, ...]:
        items: list[Any]
        if isinstance(value, dict):
            items = [value]
        elif not isinstance(value, list):
            items = self.split(text(value))
        elif self.split is words:
            items = [word for item in value for word in words(text(item))]
        else:
            items = value
        kept = (item for item in items if not isinstance(item, str) or item.strip())
        return self.merge((), tuple(map(self.item, kept)))

    def parse_flag(self, value: str) -> tuple[Any, ...]:
        return self.parse(value if self.flag_splits else [value])

    def merge(self, first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(first + second)) if self.unique else first + second

    def show(self, value: tuple[Any, ...]) -> object:
        return [item if isinstance(item, str) else vars(item) for item in value]


@dataclass(frozen=True)
class PipArguments(List):
    """Requirements, among which may be paths and pip's options. An option keeps its value by it."""

    def parse(self, value: object) -> tuple[Any, ...]:
        if isinstance(value, str) and re.search(
            r"(^|\s)(--?[a-z]|[./{])", value.partition(" @ ")[0]
        ):
            value = shell_words(value)
        if not isinstance(value, list):
            return super().parse(value)
        entries: list[str] = []
        for word in map(stripped, value):
            if entries and takes_value(entries[-1]):
                entries[-1] += f" {shlex.quote(word)}"
            else:
                entries.append(word)
        return super().parse(entries)


@dataclass(frozen=True)
class Table(Scalar):
    """Ordered NAME=VALUE pairs. With `keeps_earlier`, a later value may build on the earlier."""

    keeps_earlier: bool = False
    json_types: tuple[str, ...] = ("object", "array", "string")
    repeats = True

    def parse(self, value: object) -> Pairs:
        if isinstance(value, dict):
            return tuple(pair for key, item in value.items() for pair in self._pairs(key, item))
        entries = value if isinstance(value, list) else shell_words(text(value))
        return tuple(pair for entry in entries for pair in self.parse_flag(text(entry)))

    def _pairs(self, key: str, value: object) -> Pairs:
        if isinstance(value, dict):  # an unquoted dotted key
            return self.parse({f"{key}.{name}": item for name, item in value.items()})
        items = value if isinstance(value, list) else [value]
        spelled = (str(item).lower() if isinstance(item, bool) else text(item) for item in items)
        return tuple((self.item(key), item) for item in spelled)

    def parse_flag(self, value: str) -> Pairs:
        key, equals, item = value.partition("=")
        if not equals and self.keeps_earlier:
            raise ValueError(f"expected NAME=VALUE, not {value!r}")
        return ((self.item(key), item),)

    def merge(self, first: Pairs, second: Pairs) -> Pairs:
        replaced = set() if self.keeps_earlier else {key for key, _ in second}
        return tuple(pair for pair in first if pair[0] not in replaced) + second

    def show(self, value: Pairs) -> dict[str, str | list[str]]:
        grouped: dict[str, list[str]] = {}
        for key, item in value:
            grouped.setdefault(key, []).append(item)
        return {key: items if len(items) > 1 else items[0] for key, items in grouped.items()}
