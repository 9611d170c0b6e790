"""What conda-forge calls a distribution's package, a header, a library or a program."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

_ROLES = ("library", "tool", "build-tool")


@dataclass(frozen=True)
class Known:
    """A conda-forge package. Its role is a table of distribution_packages.toml."""

    name: str
    role: str


@cache
def _document() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _entries(key: str) -> Iterator[tuple[str, Known]]:
    for role in _ROLES:
        for name, entry in _document()[role].items():
            yield from ((value, Known(name, role)) for value in entry.get(key, ()))


def plain_name(package: str) -> str:
    """Without the version or architecture that yum, apt-get and apk accept after it."""
    name = (
        re.split(r"[=:<>~]|(?<=\w)@|\.(?:x86_64|aarch64|noarch)$", package)[0]
        .strip()
        .removeprefix("@")
    )
    return name if name in dict(_entries("names")) else re.sub(r"-\d[\w.*-]*$", "", name)


def is_present(package: str) -> bool:
    """Whether every root has what the package is installed for."""
    names = (package, plain_name(package))
    return any(fnmatchcase(name, each) for name in names for each in _document()["present"])


def all_names() -> list[str]:
    """Every package and compiler that a hook can come to ask for."""
    return sorted(name for table in ("library", "tool", "compilers") for name in _document()[table])


def language_of(package: str) -> str:
    """The value of `language` that brings it; empty if none does."""
    return _named_in("languages", package)


def compiler_of(package: str) -> str:
    """clang or fortran, if it is a piece of one of those."""
    return _named_in("compilers", package)


def _named_in(table: str, package: str) -> str:
    for name, patterns in _document()[table].items():
        if any(fnmatchcase(plain_name(package), pattern) for pattern in patterns):
            return str(name)
    return ""


def by_package(package: str) -> Known | None:
    """A library's run-time package leads to the same one as its headers."""
    known = dict(_entries("names"))
    name = plain_name(package)
    stem = name.removesuffix("-libs").removesuffix("-static").removesuffix("-dev")
    # Alpine's names are those of the other two, with or without "lib".
    names = (name, f"{stem}-devel", f"{stem}-dev", f"lib{stem}-devel", f"lib{stem}-dev")
    return next(filter(None, map(known.get, names)), None)


def by_header(header: str) -> Known | None:
    def has(listed: str) -> bool:
        return header.startswith(listed) if listed.endswith("/") else header == listed

    return next((known for listed, known in _entries("headers") if has(listed)), None)


def by_library(name: str) -> Known | None:
    """From `yaml`, as -l has it, or from a soname."""
    soname = re.fullmatch(r"lib(.+?)(?:-\d)?\.so[.\d]*", name)
    return dict(_entries("links")).get(soname[1] if soname else name)


def by_module(name: str) -> Known | None:
    return dict(_entries("modules")).get(name.lower())


def by_program(name: str) -> Known | None:
    return dict(_entries("programs")).get(name)


def requirement_for_module(name: str) -> str:
    """The PyPI project that has this top-level module. Most have the module's name."""
    return str(_document()["python"]["modules"].get(name, name))


def requirement_for_program(name: str) -> str:
    """Empty unless it is a well-known command of a Python package."""
    return str(_document()["python"]["programs"].get(name, ""))
