"""The globs by which a project's build files name data for its wheel."""

import ast
import configparser
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

_BACKENDS = ("setuptools", "hatch", "scikit-build", "maturin", "poetry", "pdm", "py-build-cmake")
_NAMES_DATA = re.compile(r"package[-_]data|data[-_]files|include|artifacts|shared-data")
_NOT_FOR_THE_WHEEL = re.compile(r"exclude|sdist|^packages$|^envs$|source-includes|include-dirs")
_SETUPTOOLS_KEY = re.compile(r"(?<!exclude_)package_data|data_files", re.IGNORECASE)
# Unless patterns narrow it.
_INSTALLS_FOLDER = re.compile(
    r"""(?:install\s*\(\s*DIRECTORY\s+|install_subdir\s*\(\s*)["']?([\w./-]+)"""
    r"(?![^)]*(?:PATTERN|REGEX|exclude_))"
)


def data_globs(pyproject: Mapping[str, Any], read: Callable[[str], str]) -> set[str]:
    """`read` gives the text of a file beside pyproject.toml, which is empty if there is none."""
    globs = set(_in_manifest(read("MANIFEST.in")))
    tools = pyproject.get("tool", {})
    globs.update(_in_table({name: tools[name] for name in _BACKENDS if name in tools}))
    installed = _INSTALLS_FOLDER.findall(read("CMakeLists.txt") + read("meson.build"))
    globs.update(f"{folder.rstrip('/')}/**" for folder in installed)
    # What cannot be parsed here is the backend's to report.
    with suppress(configparser.Error):
        globs.update(_in_setup_cfg(read("setup.cfg")))
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        globs.update(_in_setup_py(ast.parse(read("setup.py").encode())))
    return {glob for glob in globs if PurePosixPath(glob).parts and not glob.startswith("/")}


def names_file(glob: str, path: str) -> bool:
    """Each backend has its own base for a glob, so any folder above the file may be that."""
    start, is_deep, end = glob.partition("**")
    file = PurePosixPath(path)
    if not is_deep:
        return file.match(glob)
    is_below = not start.strip("./") or any(parent.match(start) for parent in file.parents)
    return is_below and file.match(end.rpartition("**")[2].lstrip("/") or "*")


def _in_manifest(text: str) -> Iterator[str]:
    for command, *words in filter(None, map(str.split, text.splitlines())):
        if command in ("include", "global-include"):
            yield from words
        elif command == "graft":
            yield from (f"{folder}/**" for folder in words)
        elif command == "recursive-include":
            yield from (f"{words[0]}/**/{glob}" for glob in words[1:])


def _in_table(value: object, names_data: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if not _NOT_FOR_THE_WHEEL.search(key):
                yield from _in_table(inner, names_data or bool(_NAMES_DATA.search(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _in_table(item, names_data)
    elif isinstance(value, str) and names_data:
        yield from _file_or_folder(value)


def _file_or_folder(text: str) -> tuple[str, ...]:
    return (text,) if "*" in text else (text, f"{text.rstrip('/')}/**")


def _in_setup_cfg(text: str) -> Iterator[str]:
    config = configparser.RawConfigParser(strict=False)
    config.read_string(text.removeprefix("\ufeff"))
    for section in filter(_SETUPTOOLS_KEY.search, config.sections()):
        for _, value in config.items(section):
            yield from value.replace(",", " ").split()


def _in_setup_py(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.keyword):
            name = node.arg or ""
            value = node.value
        elif isinstance(node, ast.Assign):
            name = ast.unparse(node.targets[0])
            value = node.value
        else:
            continue
        if _SETUPTOOLS_KEY.search(name):
            # A table's keys are packages. A function may list a folder's files for its values.
            for part in value.values if isinstance(value, ast.Dict) else [value]:
                for each in ast.walk(part):
                    if isinstance(each, ast.Constant) and isinstance(each.value, str):
                        yield from _file_or_folder(each.value)
