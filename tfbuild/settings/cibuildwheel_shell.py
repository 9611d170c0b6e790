"""The shell text in cibuildwheel's settings: environments, and the repair command."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_VALUE_PART = r"""'[^']*'|"(?:\\.|\$\([^)]*\)|[^"\\])*"|\$\([^)]*\)|`[^`]*`|\\.|[^\s'"\\]"""


def environment(value: object) -> Iterator[str]:
    """NAME=VALUE entries for tfbuild's `environment`."""
    if isinstance(value, dict):
        yield from (f"{name}={_expanding(str(text))}" for name, text in value.items())
        return
    text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
    assignment = re.compile(rf"(\w+)=((?:{_VALUE_PART})*)", re.DOTALL)
    if rest := assignment.sub("", text.replace("\\\n", "")).strip():
        raise ValueError(f"expected NAME=VALUE, not {rest!r}")
    for name, word in assignment.findall(text.replace("\\\n", "")):
        yield f"{name}={_word(word)}"


def quoted_assignment(name: str, value: str) -> str:
    """The other way: an entry of tfbuild's `environment`, for CIBW_ENVIRONMENT."""
    # Expansions and escaped dollars stay, and all else that the shell would read is escaped.
    kept_or_special = r"""(\\\$|\$\([^)]*\))|["\\`]"""
    escaped = re.sub(kept_or_special, lambda found: found[1] or f"\\{found[0]}", value)
    return f'{name}="{escaped}"'


def _word(word: str) -> str:
    """A word of the shell's, as a value of tfbuild's in which the same things expand."""
    return "".join(map(_unquoted, re.findall(rf"\$\w+|{_VALUE_PART}", word, re.DOTALL)))


def _unquoted(part: str) -> str:
    if part.startswith("'"):
        return part[1:-1].replace("$", "\\$")
    if part.startswith("\\") and part != "\\$":
        return part[1]
    return _expanding(part[1:-1] if part.startswith('"') else part)


def _expanding(text: str) -> str:
    """From what the shell reads between double quotes."""

    def translated(match: re.Match[str]) -> str:
        escaped, command, variable = match.groups()
        if command:
            return f"$({command})"
        if variable:
            return f"${{{variable}}}"
        return escaped or match[0]  # an escaped dollar stays escaped

    return re.sub(r"""\\(["\\`])|\\\$|`([^`]+)`|\$([A-Za-z_]\w*)""", translated, text)


class Repair(NamedTuple):
    """What is taken from a repair command."""

    exclude: list[str]
    library_path: list[str]
    has_one_tag: bool
    does_more: bool


def read_repair_command(command: str) -> Repair:
    """auditwheel's --exclude patterns, and the folders where it is told to look."""
    exclude = r"""--exclude[= ]+(?:'([^']*)'|"([^"]*)"|(\S+))"""
    path = (
        r"(?:\b(?:export +|env +)?(?:AUDITWHEEL_)?LD_LIBRARY_PATH=|--ldpaths[= ]+)"
        rf"((?:(?![;&|])(?:{_VALUE_PART}))*)(?: *(?:;|&&))?"
    )
    usual = (
        r"auditwheel|repair|(-w|--wheel-dir)[= ]*\{dest_dir\}|\{wheel\}|--strip|--only-plat|-v\b"
    )
    return Repair(
        ["".join(groups) for groups in re.findall(exclude, command)],
        [_word(word) for word in re.findall(path, command, re.DOTALL)],
        "--only-plat" in command,
        not command or bool(re.sub(f"{exclude}|{path}|{usual}", "", command).strip()),
    )
