"""Reads a requirements.in, with the files that it includes."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from tfbuild.errors import UsageError
from tfbuild.settings.pip_arguments import encoding_of_requirements
from tfbuild.util.text import MAX_NESTING, read_start, read_text

MAX_LINES = 10_000
_INCLUDE = re.compile(r"(?:--(r)equirement|--(c)onstraint)[\s=]+(.+)|-([rc])\s*(.+)")


@dataclass
class RequirementsFile:
    """The lines of a requirements.in and of the files that it includes."""

    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)


@dataclass
class ConstraintsFile(RequirementsFile):
    """A file that is meant for pip, so that an option in it is noted and not refused."""

    options: list[str] = field(default_factory=list)


def read_constraints(path: Path) -> ConstraintsFile:
    result = ConstraintsFile()
    _read(path, result, result.constraints, "constraints", (), count(1))
    return result


def read_requirements_text(path: Path) -> str:
    return read_text(path, encoding_of_requirements(read_start(path, 2)))


def read_requirements(path: Path) -> RequirementsFile:
    result = RequirementsFile()
    _read(path, result, result.requirements, "requirements", (), count(1))
    return result


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, with continuations joined and comments dropped."""
    pending = ""
    first = 1
    for number, line in enumerate([*text.split("\n"), ""], 1):
        first = first if pending else number
        line = re.sub(r"(^|\s)#.*", "", line).rstrip()
        pending += line.removesuffix("\\")
        if not line.endswith("\\"):
            if pending.strip():
                yield first, " ".join(pending.split())
            pending = ""


def _read(
    path: Path,
    result: RequirementsFile,
    into: list[str],
    origin: str,
    within: tuple[Path, ...],
    lines_read: Iterator[int],
) -> None:
    if not os.path.isfile(path):
        raise UsageError(f"{origin}: {path} does not exist", "correct the name")
    if path.resolve() in within:
        raise UsageError(f"{origin}: {path.name} includes itself", "remove that line")
    for number, line in logical_lines(read_requirements_text(path)):
        place = f"{path}:{number}"
        if next(lines_read) > MAX_LINES or len(within) > MAX_NESTING:
            limits = f"{MAX_LINES:,} lines in all, or {MAX_NESTING} files within each other"
            raise UsageError(f"{place}: over the limit of {limits}", "include each file once")
        if include := _INCLUDE.fullmatch(line):
            kind, name = filter(None, include.groups())
            chosen = result.constraints if kind == "c" else result.requirements
            inner = path.parent / name.strip("'\"").replace("\\", "/")
            _read(inner, result, chosen, place, (*within, path.resolve()), lines_read)
        elif line.startswith("-") and isinstance(result, ConstraintsFile):
            result.options.append(re.split("[ =]", line)[0])
        elif line.startswith("-"):
            hint = "only -r and -c are read here; indexes and --pre are settings of tfbuild"
            raise UsageError(f"{place}: {re.split('[ =]', line)[0]} is not supported", hint)
        else:
            into.append(_requirement(re.sub(r" --hash[ =]\S+", "", line), place))


def _requirement(line: str, place: str) -> str:
    try:
        return str(Requirement(line))
    except (InvalidRequirement, RecursionError):
        hint = "write one requirement a line, such as numpy>=2 or a @ ./a; the project needs none"
        raise UsageError(f"{place}: {line!r} is not a requirement", hint) from None
