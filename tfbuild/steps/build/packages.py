"""Matching the packages of a wheel with the folders of the source that they came from."""

import posixpath
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from zipfile import ZipFile

from tfbuild.project.file_set import FileSet
from tfbuild.util.text import MAX_TEXT_BYTES, read_start
from tfbuild.wheels import layout

_BUILD_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in", "hatch.toml"),
    *("CMakeLists.txt", "meson.build", "BUILD", "BUILD.bazel", "Makefile"),
)
_MAX_BUILD_FILES = 1000


@dataclass(frozen=True)
class NamedFiles:
    """Files by name: those of a source, or those that a wheel installs."""

    names: Collection[str]
    read: Callable[[str], bytes]

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        return self.read(name).decode(errors="replace") if name in self.names else ""

    @cached_property
    def build_scripts(self) -> str:
        """The text of all that tells a backend what to ship."""
        found = (name for name in self.names if posixpath.basename(name) in _BUILD_FILES)
        return "\n".join(map(self.text, islice(sorted(found, key=len), _MAX_BUILD_FILES)))


def source_tree(source: FileSet) -> NamedFiles:
    def read(name: str) -> bytes:
        is_regular = source.files[name].is_regular
        return read_start(source.top / name, MAX_TEXT_BYTES) if is_regular else b""

    return NamedFiles(source.files.keys(), read)


def wheel_tree(archive: ZipFile) -> NamedFiles:
    members = {layout.installed_path(name): name for name in archive.namelist()}

    def read(name: str) -> bytes:
        with archive.open(members[name]) as file:
            return file.read(MAX_TEXT_BYTES)

    return NamedFiles(members.keys(), read)


def source_folders(source: NamedFiles, wheel: NamedFiles, home: str) -> dict[str, str]:
    """The source's folder of each outermost package in the wheel. `home` is the project's."""
    candidates = [name.removesuffix("/__init__.py") for name in source.names if _is_init(name)]
    candidates = [folder for folder in candidates if f"{folder}/__init__.py" in source.names]
    found: dict[str, str] = {}
    for package in _folders_with_code(wheel):
        is_inner = any(package.startswith(f"{outer}/") for outer in found)
        if not is_inner and (folder := _folder_of(package, candidates, source, wheel, home)):
            found[package] = folder
    return found


def _is_init(name: str) -> bool:
    return name.endswith("/__init__.py")


def _folders_with_code(wheel: NamedFiles) -> list[str]:
    """With their ancestors, outermost first."""
    folders: set[str] = set()
    for name in wheel.names:
        parts = name.split("/")[:-1]
        if name.endswith((".py", ".so")) and all(map(str.isidentifier, parts)):
            folders.update("/".join(parts[:end]) for end in range(1, len(parts) + 1))
    return sorted(folders, key=lambda folder: (folder.count("/"), folder))


def _folder_of(
    package: str, candidates: list[str], source: NamedFiles, wheel: NamedFiles, home: str
) -> str:
    """Empty for a namespace, and for a package that the build made."""
    init = f"{package}/__init__.py"
    if init not in wheel.names:
        usual = (f"{home}{place}{package}" for place in ("", "src/", "python/", "lib/"))
        found = (folder for folder in usual if folder in candidates)
        return next((each for each in found if not _is_namespace(source, each)), "")
    named = [folder for folder in candidates if f"/{folder}".endswith(f"/{package}")]
    if not named and (content := wheel.read(init)).strip():  # as with setuptools' package-dir
        named = [each for each in candidates if source.read(f"{each}/__init__.py") == content]
    inner = [name.removeprefix(package) for name in wheel.names if name.startswith(f"{package}/")]

    def likeness(folder: str) -> tuple[int, bool, int]:
        shared = sum(folder + name in source.names for name in inner)
        return shared, folder.startswith(home), -len(folder)

    return max(named, key=likeness, default="")


def _is_namespace(source: NamedFiles, folder: str) -> bool:
    """One of the old kind, whose __init__.py is not to be shipped."""
    text = source.text(f"{folder}/__init__.py")
    return "declare_namespace" in text or "extend_path" in text
