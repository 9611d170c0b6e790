"""The format of `toolchain.lock`, and of the pins that tfbuild ships."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tfbuild.errors import UsageError
from tfbuild.toolchain.packages import DEBIAN, Package
from tfbuild.util.text import read_toml

SHIPPED_PINS = Path(__file__).with_name("pins.toml")
_FORMAT = 1
_FILE = r"[\w.+!~-]+\.(?:conda|tar\.bz2|whl|deb|orig\.tar\.gz)"
_PIN = re.compile(rf"([\w-]+)/([\w-]+)/({_FILE}) +sha256:([0-9a-f]{{64}})")
PinTable = dict[str, tuple[Package, ...]]


def parse_pin(text: object, origin: str) -> Package:
    match = _PIN.fullmatch(str(text).strip())
    if not match or not _has_name_and_version(match[1], match[3]):
        raise UsageError(f"{origin}: {text!r} is not a pin", "restore the file, or lock afresh")
    return Package(*match.groups())


def _has_name_and_version(channel: str, file: str) -> bool:
    return "_" in file if channel == DEBIAN else file.count("-") >= 2


def read_pins(path: Path) -> tuple[PinTable, str]:
    """The pinned sets, and the project that they are for."""
    document = read_toml(path)
    sets = document.get("sets")
    if document.get("format") != _FORMAT or not isinstance(sets, dict):
        raise UsageError(f"{path} is not a toolchain lock of format {_FORMAT}", "upgrade tfbuild")
    for name, pins in sets.items():
        if not isinstance(pins, list):
            raise UsageError(
                f"{path}: {name} is no list of pins", "restore the file, or lock afresh"
            )
    table = {name: tuple(parse_pin(pin, str(path)) for pin in pins) for name, pins in sets.items()}
    return table, str(document.get("project", ""))


def render_pins(table: Mapping[str, tuple[Package, ...]], command: str, project: str = "") -> str:
    lines = [f"# Written by `{command}`.", f"format = {_FORMAT}"]
    if project:
        lines.append(f"project = {json.dumps(project)}")
    lines += ["", "[sets]"]
    for name in sorted(table):
        key = json.dumps(name, ensure_ascii=False)
        lines += [f"{key} = [", *(f'  "{package}",' for package in table[name]), "]"]
    return "\n".join(lines) + "\n"


@cache
def shipped_pins() -> PinTable:
    """The pins of the default toolchain."""
    return read_pins(SHIPPED_PINS)[0]
