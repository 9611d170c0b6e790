"""Requirement locks: pip-compile's format, under a header that tells what they were made from."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.errors import UsageError
from tfbuild.locks.pin import Pin, pins_key
from tfbuild.settings.requirements_in import read_requirements_text
from tfbuild.util.text import MAX_NESTING

EVERYTHING = "**"  # among the files that a backend read: the whole source
MAX_ENTRIES = 40  # of those files, which stand on one line
_FORMAT = 1
_HEADER = "# Written by `tfbuild lock`, format"
_PIN = re.compile(
    r"([\w.-]+)(?:\[[^\]]*\])? ?(?:==([^\s;]+)|(@ \S+))(?: ?; (.*?))?((?: --hash=\S+)*)"
)
_LONGEST_PIN = 300_000  # room for the hashes of some thousand files
_BUILT_WITH = " built with"
_NESTED = " | "
_REMEDY = "restore the file, or delete it and run `tfbuild lock`"


@dataclass(frozen=True)
class Asked:
    """Digests of what the backend answered, and of each file that it read to do so."""

    answer: str
    read: Mapping[str, str]


@dataclass(frozen=True)
class Lock:
    """One lock file: its pins, and digests of the inputs that they were resolved from."""

    project: str
    inputs: Mapping[str, Mapping[str, str]]  # by architecture, then by input
    pins: tuple[Pin, ...] = field(default=())
    asked: Mapping[str, Asked] = field(default_factory=dict)  # by architecture

    def pins_for(self, arch: str) -> tuple[Pin, ...]:
        """The pins that apply to this architecture, without their markers."""
        fitting = (pin for pin in self.pins if pin.marker in ("", _marker(arch)))
        return tuple(replace(pin, marker="") for pin in fitting)


def _marker(arch: str) -> str:
    return f'platform_machine == "{arch}"'


def merge(by_arch: Mapping[str, Sequence[Pin]]) -> tuple[Pin, ...]:
    """One line where all architectures agree, and a line with a marker for each where not."""
    grouped: dict[tuple[str, ...], dict[str, Pin]] = {}
    for arch, pins in sorted(by_arch.items()):
        for pin in pins:
            source = (pin.source, pin.declares, pins_key(pin.built_with))
            grouped.setdefault((pin.name, pin.version, pin.index, *source), {})[arch] = pin
    merged = []
    for _, found in sorted(grouped.items()):
        if found.keys() == by_arch.keys():
            hashes = sorted({each for pin in found.values() for each in pin.hashes})
            via = sorted({name for pin in found.values() for name in pin.via})
            merged.append(replace(next(iter(found.values())), hashes=tuple(hashes), via=tuple(via)))
        else:
            merged += [replace(pin, marker=_marker(arch)) for arch, pin in found.items()]
    return tuple(merged)


def render(lock: Lock) -> str:
    lines = [f"{_HEADER} {_FORMAT}.", f"# project: {lock.project}".rstrip()]
    for arch, inputs in sorted(lock.inputs.items()):
        lines.append(
            f"# inputs {arch}: " + " ".join(f"{name}={value}" for name, value in inputs.items())
        )
    for arch, asked in sorted(lock.asked.items()):
        files = (f"{quote(os.fsencode(name), '/*')}={value}" for name, value in asked.read.items())
        lines.append(" ".join([f"# asked {arch}:", asked.answer, *files]))
    return "\n".join([*lines, "#", ""]) + render_pins(lock.pins)


def render_pins(pins: Sequence[Pin]) -> str:
    lines = []
    for pin in pins:
        head = pin.requirement + (f" ; {pin.marker}" if pin.marker else "")
        lines.append(" \\\n    ".join([head, *(f"--hash={each}" for each in pin.hashes)]))
        if len(pin.via) == 1:
            lines.append(f"    # via {pin.via[0]}")
        elif pin.via:
            lines += ["    # via", *(f"    #   {each}" for each in pin.via)]
        if pin.index:
            lines.append(f"    # from {pin.index}")
        if pin.source:
            lines.append(f"    # source {pin.source}")
        if pin.declares:
            lines.append(f"    # declares {pin.declares}")
        if pin.built_with:
            lines.append(f"    #{_BUILT_WITH}")
            lines += [f"    #{_NESTED}{line}" for line in render_pins(pin.built_with).splitlines()]
    return "".join(line + "\n" for line in lines)


def read_lock(path: Path) -> Lock:
    return parse(read_requirements_text(path), str(path))


def parse(text: str, origin: str) -> Lock:
    """A file without our header reads as pins whose inputs are unknown."""
    if (header := re.match(rf"{re.escape(_HEADER)} (\d+)", text)) and header[1] != str(_FORMAT):
        raise UsageError(f"{origin} has lock format {header[1]}", "upgrade tfbuild")
    project = re.search(r"^# project: *(\S*)", text, re.MULTILINE)
    inputs = {
        arch: dict(re.findall(r"(\S+)=(\S+)", rest))
        for arch, rest in re.findall(r"^# inputs (\w+):(.*)", text, re.MULTILINE)
    }
    asked = {
        arch: Asked(answer, dict(_files_read(rest)))
        for arch, answer, rest in re.findall(r"^# asked (\w+): *(\w+)(.*)", text, re.MULTILINE)
    }
    return Lock(project[1] if project else "", inputs, parse_pins(text, origin), asked)


def _files_read(text: str) -> Iterator[tuple[str, str]]:
    for word in text.split():
        name, _, value = word.partition("=")
        yield unquote(name, errors="surrogateescape"), value


def parse_pins(text: str, origin: str, depth: int = 0) -> tuple[Pin, ...]:
    """The pins of any file in pip-compile's format."""
    if depth > MAX_NESTING:
        raise UsageError(f"{origin} is nested over the limit of {MAX_NESTING} levels", _REMEDY)
    pins: list[Pin] = []
    nested: dict[int, list[str]] = {}  # the lines of a pin's build requirements, by its number
    for raw in _joined_lines(text):
        line = " ".join(raw.split())
        if line.startswith("#"):
            note = raw.strip()[1:]
            if not pins or not raw[0].isspace() or note == _BUILT_WITH:
                continue
            if note.startswith(_NESTED):
                nested.setdefault(len(pins) - 1, []).append(note.removeprefix(_NESTED))
            else:
                pins[-1] = _annotated(pins[-1], note)
        elif line and not line.startswith("--"):
            pins.append(_pin(line, origin))
    for number, lines in nested.items():
        built_with = parse_pins("\n".join(lines), origin, depth + 1)
        pins[number] = replace(pins[number], built_with=built_with)
    return tuple(pins)


def _joined_lines(text: str) -> Iterator[str]:
    """As for pip, a backslash continues a line unless that is a comment."""
    pending: list[str] = []
    for line in text.split("\n"):
        if line.rstrip().endswith("\\") and not line.lstrip().startswith("#"):
            pending.append(line.rstrip()[:-1])
        else:
            yield " ".join([*pending, line])
            pending = []
    yield " ".join(pending)


def _pin(line: str, origin: str) -> Pin:
    match = _PIN.fullmatch(line.partition(" #")[0]) if len(line) <= _LONGEST_PIN else None
    if not match or not _is_valid(match[1], match[2]):
        raise UsageError(f"{origin}: {line[:60]!r} is not a pinned requirement", _REMEDY)
    hashes = tuple(sorted(match[5].replace("--hash=", "").split()))
    marker = (match[4] or "").replace("'", '"')
    return Pin(canonicalize_name(match[1]), match[2] or match[3], hashes, marker=marker)


def _is_valid(name: str, version: str | None) -> bool:
    try:
        canonicalize_name(name, validate=True)
        if version is not None and not version.startswith("="):  # === takes any text
            Version(version)
    except ValueError:
        return False
    return True


def _annotated(pin: Pin, note: str) -> Pin:
    """A note is a word and its value, or a further `via` set in by three spaces."""
    if note.startswith(" from "):
        return replace(pin, index=note.removeprefix(" from "))
    if note.startswith(" source "):
        return replace(pin, source=note.removeprefix(" source "))
    if note.startswith(" declares "):
        return replace(pin, declares=note.removeprefix(" declares "))
    source = note.removeprefix(" via").strip()
    return replace(pin, via=(*pin.via, source)) if source else pin
