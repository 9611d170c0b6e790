"""Which Pythons install a wheel."""

import re
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag

from tfbuild.platforms import PYTHONS, Python, version_tuple
from tfbuild.wheels.wheel import parse_name, read_metadata


def serves(file_name: str, python: Python) -> bool:
    """Whether a wheel of this name can be installed on this Python."""
    return any(_tag_serves(tag, python) for tag in parse_name(file_name).tags)


def _tag_serves(tag: Tag, python: Python) -> bool:
    own = version_tuple(python.version)[1]
    interpreter = re.fullmatch(r"(cp|py)3(\d*)", tag.interpreter)
    if tag.abi == python.abi or not interpreter:
        return tag.abi == python.abi
    minor = int(interpreter[2] or 0)
    if tag.abi == "none":
        return minor <= own if interpreter[1] == "py" else minor == own
    return minor <= own and tag.abi == ("abi3t" if python.free_threaded else "abi3")


def is_shareable(file_name: str) -> bool:
    """Whether a wheel of this name is for more than one Python."""
    return any(not tag.abi.startswith("cp") for tag in parse_name(file_name).tags)


def older_python(wheel: Path, builder: Python) -> Python | None:
    """The oldest Python at hand that installs the wheel, if that is not the one that built it."""
    if not is_shareable(wheel.name):
        return None
    try:
        allowed = SpecifierSet(str(read_metadata(wheel).get("Requires-Python", "")))
    except InvalidSpecifier:
        return None  # verify reports it
    for python in map(Python, PYTHONS):
        if version_tuple(python.version) >= version_tuple(builder.version):
            break
        if serves(wheel.name, python) and allowed.contains(f"{python.version}.99"):
            return python
    return None
