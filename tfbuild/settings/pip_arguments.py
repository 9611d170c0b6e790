"""What the arguments of `pip install` ask for, with the files that they name.

The stand-in for pip runs this inside a root, so it keeps to Python 3.9 and imports none of tfbuild.
"""

from __future__ import annotations

import argparse
import codecs
import posixpath
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

_MAX_FILES = 200
# They change nothing where every package is pinned, and installed afresh from a wheel.
_IDLE_SWITCHES = (
    *("-U", "--upgrade", "-q", "--quiet", "-v", "--verbose", "-I", "--ignore-installed", "-n"),
    *("--force-reinstall", "--reinstall", "--no-cache-dir", "--no-cache", "--prefer-binary"),
    *("--user", "--system", "--break-system-packages", "--compile", "--no-compile", "--no-input"),
    *("--disable-pip-version-check", "--no-warn-script-location", "--no-warn-conflicts"),
    *("--require-hashes", "--no-build-isolation", "--use-pep517", "--no-color", "--isolated"),
    *("--no-progress", "--force", "--compile-bytecode", "--no-config"),
)
_IDLE_OPTIONS = (
    *("--upgrade-strategy", "--progress-bar", "--timeout", "--default-timeout", "--retries"),
    *("--root-user-action", "--cache-dir", "--hash", "--python", "-p", "--link-mode"),
)
# One index for all of a lock could not serve the other requirements, so -i adds one.
_VARIABLES = {
    "PIP_EXTRA_INDEX_URL": ("-i", "--index-url", "--extra-index-url", "--index", "--default-index"),
    "PIP_FIND_LINKS": ("-f", "--find-links"),
    "PIP_ONLY_BINARY": ("--only-binary",),
    "PIP_NO_BINARY": ("--no-binary",),
    "PIP_TRUSTED_HOST": ("--trusted-host",),
    "UV_INDEX_STRATEGY": ("--index-strategy",),
}


@dataclass
class Install:
    """Paths are absolute."""

    requirements: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)  # each perhaps with [extras]
    constraints: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # NAME=VALUE
    files: list[str] = field(default_factory=list)
    no_deps: bool = False
    no_index: bool = False


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("items", nargs="*")
        self.add_argument("-r", "--requirement", "--requirements", action="append", default=[])
        self.add_argument("-c", "--constraint", "--constraints", action="append", default=[])
        self.add_argument("-e", "--editable", action="append", default=[])
        self.add_argument("--group", action="append", default=[])
        for switch in ("--no-deps", "--no-index", "--pre"):
            self.add_argument(switch, action="store_true")
        self.add_argument(*_IDLE_SWITCHES, dest="idle", action="store_true")
        self.add_argument(*_IDLE_OPTIONS, dest="idle")
        for variable, options in _VARIABLES.items():
            self.add_argument(*options, dest=variable, action="append", default=[])

    def error(self, message: str) -> NoReturn:
        raise ValueError(message.replace("unrecognized arguments:", "tfbuild cannot serve"))


def takes_value(option: str) -> bool:
    """Whether the word after this one belongs to it."""
    options = ("-r", "-c", "-e", "--requirement", "--constraint", "--editable", "--group")
    return option in (*options, *_IDLE_OPTIONS) or any(
        option in each for each in _VARIABLES.values()
    )


def parse(words: Sequence[str], folder: str, read: Callable[[str], str]) -> Install:
    """For a call in `folder`. Raises ValueError, which says what cannot be served."""
    reader = _Reader(folder, read)
    reader.add_arguments(words, folder, constraints=False)
    return reader.install


class _Reader:
    def __init__(self, folder: str, read: Callable[[str], str]) -> None:
        self.install = Install()
        self._folder = folder
        self._read = read
        self._parser = _Parser()

    def add_arguments(self, words: Sequence[str], base: str, *, constraints: bool) -> None:
        """A file is named from the file that names it, and a package from the call's folder."""
        install = self.install
        given = self._parser.parse_intermixed_args(words)
        install.no_deps |= given.no_deps
        install.no_index |= given.no_index
        install.groups += given.group
        if given.pre:
            install.variables.append("PIP_PRE=1")
        for variable in _VARIABLES:
            for value in getattr(given, variable):
                is_path = variable == "PIP_FIND_LINKS" and "://" not in value
                install.variables.append(
                    f"{variable}={_absolute(value, base) if is_path else value}"
                )
        for item in (*given.items, *given.editable):
            self._add_item(item, constraints)
        for name in given.requirement:
            self._add_file(name, base, constraints)
        for name in given.constraint:
            self._add_file(name, base, True)

    def _add_file(self, name: str, base: str, constraints: bool) -> None:
        if re.match(r"https?://", name):
            if not constraints:
                raise ValueError(f"tfbuild cannot read requirements from the URL {name}")
            self.install.constraints.append(f"-c {name}")
            return
        path = _absolute(name, base)
        self.install.files.append(path)
        if len(self.install.files) > _MAX_FILES:
            raise ValueError(f"{path} includes itself, or over {_MAX_FILES} files are included")
        try:
            text = self._read(path)
        except (OSError, UnicodeError) as error:
            raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
        uncommented = re.sub(r"(?m)(^|[ \t])#.*", "", text)
        for line in map(str.strip, re.sub(r"\\[ \t]*\n", " ", uncommented).splitlines()):
            if line.startswith("-"):
                self.add_arguments(
                    shlex.split(line), posixpath.dirname(path), constraints=constraints
                )
            elif line:
                self._add_item(re.sub(r"\s+--hash[ =]\S+", "", line), constraints)

    def _add_item(self, item: str, constraints: bool) -> None:
        item = item.strip()
        if re.match(r"[\w+]+://", item) and not item.startswith("file:"):
            item = f"{_name_in(item)} @ {re.sub(r'[#&]egg=[^&]*$', '', item)}"
        named = re.match(r"\w[\w.-]*(\[[^\]]*\])?\s*([@;<>=!~(]|$)", item)
        if constraints:
            self.install.constraints.append(item)
        elif named and not re.fullmatch(r"[^@]*\.(whl|tar\.gz|zip)", item):
            self.install.requirements.append(item)
        else:
            self.install.paths.append(_absolute(item, self._folder))


def _absolute(path: str, base: str) -> str:
    return posixpath.normpath(posixpath.join(base, re.sub(r"\Afile:(//)?", "", path)))


def _name_in(url: str) -> str:
    """A bare URL's package is most often named like its file or its repository."""
    egg = re.search(r"[#&]egg=([^&]+)", url)
    last = re.split(r"[#?]", url)[0].rstrip("/").split("/", 3)[-1].partition("@")[0].split("/")[-1]
    return egg[1] if egg else re.split(r"\.git$|-\d", last)[0]


def encoding_of_requirements(start: bytes) -> str:
    """pip and uv also read UTF-16 with a byte order mark, which `pip freeze >` gives on Windows."""
    return "utf-16" if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
