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
PLATFORMS = ("linux", "macos", "windows", "android", "ios", "pyodide")
_WITHOUT_PLATFORM_FORM = ("build", "skip", "test-skip", "enable", "build-frontend")
# For the whole run, so overrides do not reach them.
_NOT_PER_BUILD = ("build", "skip", "test-skip", "enable", "archs")


@dataclass(frozen=True)
class _Level:
    origin: str
    values: Mapping[str, Any]
    inherit: Mapping[str, str]
    select: tuple[str, ...] = ()


class OptionLevels:
    """cibuildwheel's tables, overrides and variables for one platform, lowest precedence first."""

    def __init__(
        self, folders: list[Path], environ: Mapping[str, str], platform: str = "linux"
    ) -> None:
        self.platform = platform
        self._levels = [*_file_levels(folders, platform), *_variable_levels(environ, platform)]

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

    def patterns(self, key: str) -> list[str]:
        """The words of a selector, or of a list of names."""
        return [word for line in self.command(key, "") for word in line.split()]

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


def settings_file(folders: list[Path]) -> tuple[Path, dict[str, Any]] | None:
    """The file that has the project's `[tool.cibuildwheel]`, and that table."""
    for folder in folders:
        path = next(filter(Path.is_file, (folder / name for name in _FILES)), None)
        tools = expect_table(read_toml(path).get("tool", {}), f"{path.name} [tool]") if path else {}
        if path and "cibuildwheel" in tools:
            return path, expect_table(tools["cibuildwheel"], f"{path.name} [tool.cibuildwheel]")
    return None


def _file_levels(folders: list[Path], platform: str) -> Iterator[_Level]:
    found = settings_file(folders)
    if found is None:
        return
    path, table = found
    origin = f"{path.name} [tool.cibuildwheel]"
    yield _level({key: table[key] for key in table if key not in (*PLATFORMS, "overrides")}, origin)
    yield _level(table.get(platform, {}), f"{path.name} [tool.cibuildwheel.{platform}]")
    overrides = table.get("overrides", [])
    for number, override in enumerate(overrides if isinstance(overrides, list) else [overrides], 1):
        level = _level(override, f"{origin} override {number}")
        if not level.select:
            raise UsageError(
                f"{level.origin}: select is missing", 'add one such as select = "cp39-*"'
            )
        yield level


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


def options_in(environ: Mapping[str, str], platform: str) -> Iterator[tuple[str, str]]:
    """Each variable that holds for the platform, with its key. The platform's own come last."""
    own = f"_{platform.upper()}"
    others = tuple(f"_{name.upper()}" for name in PLATFORMS if name != platform)
    names = (name for name in environ if name.startswith("CIBW_") and not name.endswith(others))
    for name in sorted(names, key=lambda name: (name.endswith(own), name)):
        key = name[5:].removesuffix(own).lower().replace("_", "-")
        key = key.replace("x86-64", "x86_64").replace("pypy-", "pypy_")
        if key != "inherit" and not (name.endswith(own) and key in _WITHOUT_PLATFORM_FORM):
            yield name, key


def _variable_levels(environ: Mapping[str, str], platform: str) -> Iterator[_Level]:
    rules = _inherit_rules(environ.get("CIBW_INHERIT", ""))
    for name, key in options_in(environ, platform):
        spelled = f"{key}-{platform}" if name.endswith(platform.upper()) else key
        rule = "append" if key == "enable" else rules.get(spelled, "none")
        yield _Level(name, {key: environ[name]}, {key: rule})
