"""Hints that name a setting and its value, in the one form that `wheel --fix` reads back."""

import re
from typing import NamedTuple

from tfbuild.settings.model import specs

# These add to a root. None waives a check, opens the network or narrows a wheel's users.
_FIXABLE = (
    *("library", "tool", "build-requires", "test-requires", "test-tool", "test-sources"),
    *("language", "compiler", "rust"),
)
# A value comes from a build's output, so it can be a name and a version, and no URL or option.
_HINT = re.compile(r"""set `([a-z-]+) = \[?"(\w[\w.+<=-]*)"\]?` \(--\1 """)


class Fix(NamedTuple):
    """A value for a setting, or one more for a list."""

    setting: str
    value: str

    @property
    def is_for_list(self) -> bool:
        return specs()[self.setting].kind.repeats


def hint_to_set(setting: str, value: str) -> str:
    """Such as: set `library = ["yaml"]` (--library yaml)."""
    shown = f'["{value}"]' if Fix(setting, value).is_for_list else f'"{value}"'
    word = f"'{value}'" if "<" in value else value
    return f"set `{setting} = {shown}` (--{setting} {word})"


def fixes_in(hint: str) -> list[Fix]:
    return [Fix(setting, value) for setting, value in _HINT.findall(hint) if setting in _FIXABLE]
