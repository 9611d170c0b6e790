"""Where cibuildwheel's settings are, and which value wins for one build identifier."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfbuild.errors import UsageError
from tfbuild.settings.config import matches
from tfbuild.settings.readers import expect_table
from tfbuild.util.text import read_toml

_FILES = ("cibuildwheel.toml", ".cibuildwheel.toml", "pyproject.toml")
_OTHER_PLATFORMS = ("macos", "windows", "android", "ios", "pyodide")
_WITHOUT_LINUX_FORM = ("build", "skip", "test-skip", "enable", "build-frontend")
# For the whole run, so overrides do not reach them.
_NOT_PER_BUILD = ("build", "skip", "test-skip", "enable", "archs")


@dataclass(frozen=True)
class _Level:
    origin: str
    values: Mapping[str, Any]
    inherit: Mapping[str, str]
    select: tuple[str, ...] = ()


class OptionLevels:
    """cibuildwheel's tables, overrides and variables, lowest precedence first."""

    def __init__(self, folders: list[Path], environ: Mapping[str, str]) -> None:
        self._levels = [*_file_levels(folders), *_variable_levels(environ)]

    def __bool__(self) -> bool:
        return bool(self._levels)

    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for level in self._levels for key in level.values))

    def values(self, key: str, identifier: str = "") -> list[Any]:
        """The values that make up the setting, in order; several where one inherits."""
        result: list[Any] = []
        for level in self._applying(key, identifier):
            rule = level.inherit.get(key, "none")
            value = level.values[key]
            result = {"append": [*result, value], "prepend": [value, *result]}.get(rule, [value])
        return result

    def origin(self, key: str, identifier: str = "") -> str:
        return ", ".join(level.origin for level in self._applying(key, identifier))

    def words(self, key: str, identifier: str = "") -> list[str]:
        """A string is split as a shell would; a list's items stay whole."""
        try:
            groups = (
                each if isinstance(each, list) else shlex.split(str(each))
                for each in self.values(key, identifier)
            )
            return [str(word).strip() for group in groups for word in group]
        except ValueError:
            raise UsageError(
                f"{self.origin(key, identifier)}: {key}: a quote is not closed", "close it"
            ) from None

    def command(self, key: str, identifier: str) -> list[str]:
        groups = (
            each if isinstance(each, list) else [each] for each in self.values(key, identifier)
        )
        return [str(line).strip() for group in groups for line in group if str(line).strip()]

    def _applying(self, key: str, identifier: str) -> Iterator[_Level]:
        for level in self._levels:
            selected = not level.select or (
                key not in _NOT_PER_BUILD and matches(level.select, identifier)
            )
            ignored_when_empty = key == "archs" or key.endswith("-image")
            if key in level.values and selected and (level.values[key] or not ignored_when_empty):
                yield level


def _file_levels(folders: list[Path]) -> Iterator[_Level]:
    for folder in folders:
        path = next(filter(Path.is_file, (folder / name for name in _FILES)), None)
        tools = expect_table(read_toml(path).get("tool", {}), f"{path.name} [tool]") if path else {}
        table = tools.get("cibuildwheel")
        if path and table is not None:
            origin = f"{path.name} [tool.cibuildwheel]"
            table = dict(expect_table(table, origin))
            linux = table.pop("linux", {})
            overrides = table.pop("overrides", [])
            yield _level(
                {key: value for key, value in table.items() if key not in _OTHER_PLATFORMS}, origin
            )
            yield _level(linux, f"{path.name} [tool.cibuildwheel.linux]")
            for number, override in enumerate(
                overrides if isinstance(overrides, list) else [overrides], 1
            ):
                level = _level(override, f"{origin} override {number}")
                if not level.select:
                    raise UsageError(
                        f"{level.origin}: select is missing", 'add one such as select = "cp39-*"'
                    )
                yield level
            return


def _level(table: object, origin: str) -> _Level:
    values = dict(expect_table(table, origin))
    select = values.pop("select", "")
    inherit = values.pop("inherit", {})
    patterns = " ".join(map(str, select)) if isinstance(select, list) else str(select)
    return _Level(origin, values, _inherit_rules(inherit), tuple(patterns.split()))


def _inherit_rules(value: object) -> dict[str, str]:
    if isinstance(value, dict):
        return value
    entries = (entry.partition(":") for entry in str(value).split(";"))
    return {key.strip(): rule.strip() or "append" for key, _, rule in entries}


def _variable_levels(environ: Mapping[str, str]) -> Iterator[_Level]:
    rules = _inherit_rules(environ.get("CIBW_INHERIT", ""))
    others = tuple(f"_{name.upper()}" for name in _OTHER_PLATFORMS)
    names = (name for name in environ if name.startswith("CIBW_") and not name.endswith(others))
    for name in sorted(names, key=lambda name: (name.endswith("_LINUX"), name)):
        spelled = name[5:].lower().replace("_", "-").replace("x86-64", "x86_64")
        key = spelled.removesuffix("-linux")
        if key != "inherit" and (key == spelled or key not in _WITHOUT_LINUX_FORM):
            yield _Level(
                name,
                {key: environ[name]},
                {key: "append" if key == "enable" else rules.get(spelled, "none")},
            )
