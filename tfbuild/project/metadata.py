"""What can be known of a package without running its build."""

import ast
import configparser
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from tfbuild.errors import UsageError
from tfbuild.project.groups import resolve_group
from tfbuild.project.source import Source, read_pyproject
from tfbuild.project.uv_project import UvTable, read_uv_tables
from tfbuild.settings.readers import expect_table
from tfbuild.util.text import MAX_TEXT_BYTES, read_start

_LEGACY_BACKEND = "setuptools.build_meta:__legacy__"


@dataclass(frozen=True)
class Project:
    """A package's name, backend and requirements, as its files declare them."""

    source: Source
    package: str
    name: str
    requires_python: SpecifierSet
    backend: str
    backend_path: tuple[str, ...]
    build_requires: tuple[str, ...]
    # None where only the backend can tell.
    dependencies: tuple[str, ...] | None
    extras: dict[str, tuple[str, ...]] | None
    extra_names: tuple[str, ...]  # as far as they can be read
    groups: dict[str, Any]

    @property
    def folder(self) -> Path:
        return self.source.root / self.package

    @cached_property
    def uv_tables(self) -> list[UvTable]:
        return read_uv_tables(self.folder, self.source.top)

    def group(self, name: str) -> list[str]:
        """The requirements of a dependency group, and of those it includes."""
        return resolve_group(self.groups, name)


def has_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py"))


def read_project(source: Source, package: str) -> Project:
    folder = source.root / package
    pyproject = source.pyproject if package == "." else read_pyproject(folder)
    if not has_project(folder):
        raise UsageError(
            f"no Python project in {source.given / package}: it has no pyproject.toml or setup.py",
            "name the project's folder, or set `package` to the subfolder that holds it",
        )
    origin = str(folder / "pyproject.toml")
    build = expect_table(pyproject.get("build-system", {}), f"{origin} build-system")
    table = expect_table(pyproject.get("project", {}), f"{origin} project")
    legacy = {} if {"name", "requires-python"} <= table.keys() else _setuptools_facts(folder)
    dynamic = ["dependencies", "optional-dependencies"]
    if table:
        dynamic = _list(table.get("dynamic", []), f"{origin} dynamic")
    extras = {
        str(canonicalize_name(name)): _requirements(entries, f"{origin} extra {name}")
        for name, entries in expect_table(table.get("optional-dependencies", {}), origin).items()
    }
    dependencies = _requirements(table.get("dependencies", []), f"{origin} dependencies")
    groups: dict[str, Any] = {}
    for document in (source.pyproject, pyproject):
        groups |= expect_table(document.get("dependency-groups", {}), f"{origin} dependency-groups")
    return Project(
        source=source,
        package=package,
        name=_name(str(table.get("name") or legacy.get("name") or "").strip(), origin),
        requires_python=_specifier(table.get("requires-python") or legacy.get("python_requires")),
        backend=str(build.get("build-backend", _LEGACY_BACKEND)),
        backend_path=tuple(
            map(str, _list(build.get("backend-path", []), f"{origin} backend-path"))
        ),
        build_requires=_requirements(build.get("requires", ["setuptools"]), f"{origin} requires"),
        dependencies=None if "dependencies" in dynamic else dependencies,
        extras=None if "optional-dependencies" in dynamic else extras,
        extra_names=(*extras, *legacy.get("extras_require", ())),
        groups={canonicalize_name(name): entries for name, entries in groups.items()},
    )


def _name(text: str, origin: str) -> str:
    try:
        return canonicalize_name(text, validate=bool(text))
    except InvalidName:
        hint = "use ASCII letters and digits, with - _ or . between them"
        raise UsageError(f"{origin}: {text!r} is not a valid project name", hint) from None


def _list(value: object, origin: str) -> list[Any]:
    if not isinstance(value, list):
        raise UsageError(f"{origin}: expected a list", "put the entries in [ ]")
    return value


def _requirements(entries: object, origin: str) -> tuple[str, ...]:
    try:
        return tuple(str(Requirement(str(entry))) for entry in _list(entries, origin))
    except (InvalidRequirement, RecursionError) as error:
        raise UsageError(f"{origin}: {error}", "correct the requirement") from None


def _specifier(text: object) -> SpecifierSet:
    try:
        specifier = SpecifierSet(str(text or ""))
        specifier.contains("3")  # only now are its numbers read
        return specifier
    except ValueError:
        raise UsageError(f"requires-python {text!r} is not valid", 'write it as ">=3.10"') from None


def _setuptools_facts(folder: Path) -> dict[str, Any]:
    """Literal facts in setup.cfg and setup.py. What cannot be read is left to the build."""
    facts: dict[str, Any] = {}
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read(folder / "setup.cfg", encoding="utf-8-sig")
        facts["name"] = config.get("metadata", "name", fallback=None)
        facts["python_requires"] = config.get("options", "python_requires", fallback=None)
        if config.has_section("options.extras_require"):
            facts["extras_require"] = config.options("options.extras_require")
        tree = ast.parse(read_start(folder / "setup.py", MAX_TEXT_BYTES))
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError, configparser.Error):
        return facts
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == "setup":
            for keyword in call.keywords:
                if keyword.arg == "extras_require" and isinstance(keyword.value, ast.Dict):
                    keys = (key for key in keyword.value.keys if isinstance(key, ast.Constant))
                    facts[keyword.arg] = [str(key.value) for key in keys]
                elif keyword.arg in facts and isinstance(keyword.value, ast.Constant):
                    facts[keyword.arg] = facts[keyword.arg] or keyword.value.value
    return facts
