"""Bazel's rc format: reading, expanding configs, and writing. It knows no particular flag."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from pathlib import Path

from tfbuild.errors import UsageError, nearest
from tfbuild.util.text import MAX_NESTING, read_text

MAX_OPTIONS = 10_000  # read from the files, and again after expanding configs
MAX_IMPORTS = 1000
_PLATFORM_FLAG = "--enable_platform_specific_config"
_PLATFORM_CONFIG = "linux"
_TOKEN = re.compile(r"""\\(.?)|(["'])((?:\\.|(?!\2)[^\\])*+)(\2)?|([ \t]+)|(#.*)|([^\\"' \t#]+)""")


@dataclass(frozen=True)
class Word:
    """One word of an rc file, and where it stands."""

    key: str  # command or command:config
    text: str
    file: str
    line: int


@dataclass(frozen=True)
class Option:
    """A flag with its value."""

    flag: str  # with its dashes
    value: str | None
    origin: str
    command: str = ""  # of the line that it is on; empty for the command line


def split_line(line: str, origin: str) -> list[str]:
    """Not the shell's rules: a backslash escapes inside single quotes, and # ends even a word."""
    words: list[list[str]] = [[]]
    for escaped, quote, quoted, closed, space, _, plain in _TOKEN.findall(line.strip()):
        if quote and not closed:
            raise UsageError(f"{origin}: a quote is not closed", "close it, or escape it with \\")
        if space:
            words.append([])
        words[-1].append(escaped + re.sub(r"\\(.)", r"\1", quoted) + plain)
    return list(filter(None, map("".join, words)))


def read(path: Path, workspace: Path, commands: Sequence[str]) -> Iterator[Word]:
    """The file's words, with its imports spliced in."""
    for number, word in enumerate(_read(path, workspace, commands, (), count(1))):
        if number == MAX_OPTIONS:
            raise _too_many(f"{word.file}:{word.line}")
        yield word


def _too_many(origin: str) -> UsageError:
    return UsageError(
        f"{origin}: there are over the limit of {MAX_OPTIONS:,} flags",
        "look for a config or a file that is brought in many times",
    )


def _read(
    path: Path,
    workspace: Path,
    commands: Sequence[str],
    within: tuple[Path, ...],
    imports: Iterator[int],
) -> Iterator[Word]:
    name = str(path.relative_to(workspace) if path.is_relative_to(workspace) else path)
    number = 1
    within = (*within, path.resolve())
    for physical in re.split(r"(?<!\\)\n", read_text(path)):
        origin = f"{name}:{number}"
        key, *words = split_line(physical.replace("\\\n", ""), origin) or [""]
        if key in ("import", "try-import"):
            if next(imports) > MAX_IMPORTS or len(within) > MAX_NESTING:
                limits = f"{MAX_IMPORTS:,} imports, or {MAX_NESTING} within each other"
                raise UsageError(f"{origin}: over the limit of {limits}", "import each file once")
            if imported := _imported(key, words, origin, workspace, within):
                yield from _read(imported, workspace, commands, within, imports)
        elif key and key.partition(":")[0] not in commands:
            raise UsageError(
                f"{origin}: unknown command {key}", nearest(key, commands) or "start with build"
            )
        else:
            yield from (Word(key, word, name, number) for word in words)
        number += physical.count("\n") + 1


def _imported(
    key: str, words: list[str], origin: str, workspace: Path, within: tuple[Path, ...]
) -> Path | None:
    if len(words) != 1:
        raise UsageError(f"{origin}: {key} takes one path", "quote a path that has spaces")
    inner = words[0].removeprefix("%workspace%/")
    path = Path(inner) if inner == words[0] else workspace / inner
    is_file = os.path.isfile(path)
    if is_file and path.resolve() in within:
        raise UsageError(f"{origin}: {words[0]} imports itself", "remove one import of the loop")
    if key == "import" and not is_file:
        raise UsageError(
            f"{origin}: cannot import {words[0]}", "correct the path, or use try-import"
        )
    return path if is_file else None


class Expansion:
    """The options in force for a command whose lines, least specific first, are `levels`."""

    def __init__(
        self, words: Sequence[Word], levels: Sequence[str], takes_value: Callable[[str], bool]
    ) -> None:
        self._levels = levels
        self._takes_value = takes_value
        self._words: dict[str, list[Word]] = {}
        for word in words:
            self._words.setdefault(word.key, []).append(word)
        keys = (key.partition(":") for key in self._words)
        self._configs = dict.fromkeys(name for level, _, name in keys if name and level in levels)
        self._expanded = 0
        self.targets: list[Word] = []

    def options(self, given: Iterable[Option]) -> tuple[list[Option], list[Option]]:
        """Those of the files, and those of the command line with their configs expanded."""
        halves = list(self._expand(self._parse(""), ())), list(self._expand(given, ()))
        switches = [each for half in halves for each in half if _is_platform_switch(each)]
        last = switches[-1] if switches else None
        wanted = last and last.flag == _PLATFORM_FLAG and last.value not in ("0", "false", "no")
        extra = (
            list(self._expand(self._parse(_PLATFORM_CONFIG), (_PLATFORM_CONFIG,))) if wanted else []
        )
        files, flags = (
            [new for old in half for new in (extra if old is last else [old])] for half in halves
        )
        return _without_switches(files), _without_switches(flags)

    def _expand(self, options: Iterable[Option], chain: tuple[str, ...]) -> Iterator[Option]:
        for option in options:
            name = option.value or ""
            self._expanded += 1
            if self._expanded > MAX_OPTIONS:
                raise _too_many(option.origin)
            if option.flag != "--config":
                yield option
            elif name in chain:
                loop = " > ".join((*chain, name))
                raise UsageError(
                    f"{option.origin}: configs form a cycle: {loop}", "remove one --config"
                )
            elif len(chain) >= MAX_NESTING:
                message = f"{option.origin}: configs nest over the limit of {MAX_NESTING} levels"
                raise UsageError(message, "name the inner configs directly")
            elif name not in self._configs:
                hint = nearest(name, self._configs) or f"define it as `build:{name} --flag=value`"
                raise UsageError(f"{option.origin}: this command has no config {name}", hint)
            else:
                yield from self._expand(self._parse(name), (*chain, name))

    def _parse(self, config: str) -> Iterator[Option]:
        for level in self._levels:
            key = f"{level}:{config}" if config else level
            for _, chunk in groupby(self._words.get(key, ()), lambda word: word.file):
                yield from self._parse_chunk(chunk, level, nested=bool(config))

    def _parse_chunk(self, words: Iterator[Word], level: str, nested: bool) -> Iterator[Option]:
        for word in words:
            origin, (flag, equals, value) = f"{word.file}:{word.line}", word.text.partition("=")
            if word.text == "--" or not word.text.startswith("-"):
                found = list(words) if word.text == "--" else [word]
                self.targets += found
                self._expanded += len(found)
            elif equals or not (flag == "--config" or self._takes_value(flag)):
                yield Option(flag, value if equals else None, origin, level)
            elif flag == "--config" and nested:
                raise UsageError(
                    f"{origin}: inside a config, --config needs =", "write --config=NAME"
                )
            elif following := next(words, None):
                yield Option(flag, following.text, origin, level)
            else:
                raise UsageError(f"{origin}: {flag} has no value", f"write {flag}=VALUE")


def _is_platform_switch(option: Option) -> bool:
    return option.flag in (_PLATFORM_FLAG, _PLATFORM_FLAG.replace("--", "--no"))


def _without_switches(options: list[Option]) -> list[Option]:
    return [option for option in options if not _is_platform_switch(option)]


def line(key: str, flag: str, value: str) -> str:
    """One option, written so that Bazel reads back exactly this value."""
    if re.search(r"[\n\r]", value):
        raise UsageError(f"an rc file cannot hold the line break in {flag}={value!r}", "remove it")
    if re.search(r"""[\s#"'\\]""", value):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"{key} {flag}={value}"
