"""What users of a wheel import or start: its top-level packages, and its entry points."""

import configparser
import re
from collections.abc import Iterator

from tfbuild.wheels import layout
from tfbuild.wheels.wheel import Wheel, read_from_dist_info

_COMMAND_GROUPS = ("console_scripts", "gui_scripts")
# Backends that take every folder ship these by accident, and nobody imports them.
_STRAY = re.compile(
    r"setup|build\w*|noxfile|docs?|examples?|samples?|bench\w*|scripts|tools|src|site\w*|__\w+__"
)


def top_level_packages(wheel: Wheel) -> list[str]:
    """Python modules and packages. A namespace package stands for the packages in it."""
    found = set()
    files = {layout.installed_path(member) for member in wheel.members}
    for file in files:
        if "/" not in file and file.endswith(".py"):
            found.add(file.removesuffix(".py"))
        elif file.endswith("/__init__.py"):
            parts = file.split("/")[:-1]
            outer = ("/".join(parts[:end]) for end in range(1, len(parts)))
            if not any(f"{folder}/__init__.py" in files for folder in outer):
                found.add(".".join(parts))
    return sorted(filter(_is_for_users, found))


def _is_for_users(name: str) -> bool:
    parts = name.split(".")
    is_stray = layout.is_for_tests(name) or any(map(_STRAY.fullmatch, parts))
    return all(map(str.isidentifier, parts)) and not is_stray


def commands(wheel: Wheel) -> list[str]:
    """The entry points of its scripts, as module:function, but for those that name an extra."""
    values = (value for group, value in _entry_points(wheel) if group in _COMMAND_GROUPS)
    return sorted({value for value in values if re.fullmatch(r"[\w.]+:[\w.]+", value)})


def plugins(wheel: Wheel) -> set[str]:
    """The top-level names that another program loads, which then brings what they need."""
    values = (value for group, value in _entry_points(wheel) if group not in _COMMAND_GROUPS)
    return {re.split(r"\W", value)[0] for value in values}


def _entry_points(wheel: Wheel) -> Iterator[tuple[str, str]]:
    if not any(member.endswith(".dist-info/entry_points.txt") for member in wheel.members):
        return
    config = configparser.RawConfigParser(delimiters=("=",), strict=False)
    data = read_from_dist_info(wheel.path, "entry_points.txt") or b""
    try:
        config.read_string(data.decode(errors="replace"))
    except configparser.Error:
        return  # installing the wheel reports it
    for group in config.sections():
        yield from ((group, value.replace(" ", "")) for _, value in config.items(group))
