"""Requirement locks: pip-compile's format, under a header that tells what they were made from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfbuild.errors import UsageError
from tfbuild.locks.pin import Pin
from tfbuild.text import read_text

_FORMAT = 1
_HEADER = "# Written by `tfbuild lock`, format"
_PIN = re.compile(
    r"([\w.-]+)(?:\[[^\]]*\])? ?(?:==([^\s;]+)|(@ \S+))(?: ?; (.*?))?((?: --hash=\S+)*)"
)
_LONGEST_PIN = 300_000  # room for the hashes of some thousand files
_REMEDY = "restore the file, or delete it and run `tfbuild lock`"


@dataclass(frozen=True)
class Lock:
    """One lock file: its pins, and digests of the inputs that they were resolved from."""

    project: str
    inputs: Mapping[str, Mapping[str, str]]  # by architecture, then by input
    pins: tuple[Pin, ...] = field(default=())

    def pins_for(self, arch: str) -> tuple[Pin, ...]:
        """The pins that apply to this architecture, without their markers."""
        fitting = (pin for pin in self.pins if pin.marker in ("", _marker(arch)))
        return tuple(replace(pin, marker="") for pin in fitting)


def _marker(arch: str) -> str:
    return f'platform_machine == "{arch}"'


def merge(by_arch: Mapping[str, Sequence[Pin]]) -> tuple[Pin, ...]:
    """One line where all architectures agree, and a line with a marker for each where not."""
    grouped: dict[tuple[str, str, str], dict[str, Pin]] = {}
    for arch, pins in sorted(by_arch.items()):
        for pin in pins:
            grouped.setdefault((pin.name, pin.version, pin.index), {})[arch] = pin
    merged = []
    for _, found in sorted(grouped.items()):
        if found.keys() == by_arch.keys():
            hashes = sorted({each for pin in found.values() for each in pin.hashes})
            via = sorted({each for pin in found.values() for each in pin.via})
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
    return "".join(line + "\n" for line in lines)


def read_lock(path: Path) -> Lock:
    return parse(read_text(path), str(path))


def parse(text: str, origin: str) -> Lock:
    """A file without our header reads as pins whose inputs are unknown."""
    if (header := re.match(rf"{re.escape(_HEADER)} (\d+)", text)) and header[1] != str(_FORMAT):
        raise UsageError(f"{origin} has lock format {header[1]}", "upgrade tfbuild")
    project = re.search(r"^# project: *(\S*)", text, re.MULTILINE)
    inputs = {
        arch: dict(re.findall(r"(\S+)=(\S+)", rest))
        for arch, rest in re.findall(r"^# inputs (\w+):(.*)", text, re.MULTILINE)
    }
    return Lock(project[1] if project else "", inputs, parse_pins(text, origin))


def parse_pins(text: str, origin: str) -> tuple[Pin, ...]:
    """The pins of any file in pip-compile's format."""
    pins: list[Pin] = []
    for raw in re.sub(r"\\[ \t]*\n", " ", text).split("\n"):
        line = " ".join(raw.split())
        if line.startswith("#"):
            if pins and raw[0].isspace():
                pins[-1] = _annotated(pins[-1], raw.strip()[1:])
        elif line and not line.startswith("--"):
            match = _PIN.fullmatch(line.partition(" #")[0]) if len(line) <= _LONGEST_PIN else None
            if not match or not _is_valid(match[1], match[2]):
                raise UsageError(f"{origin}: {line[:60]!r} is not a pinned requirement", _REMEDY)
            hashes = tuple(sorted(match[5].replace("--hash=", "").split()))
            marker = (match[4] or "").replace("'", '"')
            pins.append(
                Pin(canonicalize_name(match[1]), match[2] or match[3], hashes, marker=marker)
            )
    return tuple(pins)


def _is_valid(name: str, version: str | None) -> bool:
    try:
        canonicalize_name(name, validate=True)
        if version is not None and not version.startswith("="):  # === takes any text
            Version(version)
    except ValueError:
        return False
    return True


def _annotated(pin: Pin, note: str) -> Pin:
    """A note is ` from INDEX`, ` via SOURCE`, or a further source set in by three spaces."""
    if note.startswith(" from "):
        return replace(pin, index=note.removeprefix(" from "))
    source = note.removeprefix(" via").strip()
    return replace(pin, via=(*pin.via, source)) if source else pin
