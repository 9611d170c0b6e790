"""The shell text in cibuildwheel's settings: hooks, environments and the repair command."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.errors import UsageError
from tfbuild.settings import values
from tfbuild.settings.requirements_in import read_requirements

_SYSTEM_INSTALL = re.compile(
    r"(?:^|[\s;&|(])(yum|dnf|microdnf|apt-get|apt|apk|manylinux-install-clang)\s"
)
_PIP_INSTALL = re.compile(
    r"(?:(?:python[\d.]* -m |uv )?pip3?) install ([^\n;&|$`]*(?:(?<=.)['\"][^\n&|$`]*)?)"
)
_HARMLESS_PIP_OPTIONS = (
    "-U",
    "--upgrade",
    "-q",
    "--quiet",
    "-v",
    "--prefer-binary",
    "--no-cache-dir",
    "--system",
)
_VALUE_PART = r"""'[^']*'|"(?:\\.|\$\([^)]*\)|[^"\\])*"|\$\([^)]*\)|`[^`]*`|\\.|[^\s'"\\]"""


@dataclass
class Hook:
    """A hook's commands, with its installs taken out."""

    commands: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    system_installs: list[str] = field(default_factory=list)


def read_hook(lines: list[str], root: Path, package: str) -> Hook:
    """Sorts a hook's commands into pip installs, system installs and the rest."""
    hook = Hook()
    for command in (part for line in lines for part in _steps(line)):
        if _SYSTEM_INSTALL.search(command):
            hook.system_installs.append(command)
        elif (required := _pip_requirements(command, root, package)) is not None:
            hook.requirements += required
        else:
            hook.commands.append(command)
    return hook


def _steps(line: str) -> list[str]:
    """Splits at && only where every part can stand alone."""
    parts = [part.strip() for part in line.split("&&")]
    whole = all(part.count(a) == part.count(b) for part in parts for a, b in ("()", "{}"))
    whole &= all(part.count(quote) % 2 == 0 for part in parts for quote in "'\"")
    return parts if whole and not re.search(r"\n|\b(if|for|while|case)\s", line) else [line]


def _pip_requirements(command: str, root: Path, package: str) -> list[str] | None:
    """None unless the command only installs requirements by name."""
    if not (match := _PIP_INSTALL.fullmatch(command)):
        return None
    required: list[str] = []
    try:
        words = iter(shlex.split(match[1]))
        for word in words:
            if word in ("-r", "--requirement"):
                name = next(words).replace("{project}", ".").replace("{package}", package)
                required += read_requirements(root / name).requirements
            elif word == "--only-binary":
                next(words)
            elif word not in _HARMLESS_PIP_OPTIONS and not word.startswith("--only-binary="):
                required.append(values.requirement(word))
    except (ValueError, StopIteration, UsageError):
        return None
    return required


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
        yield f"{name}=" + "".join(
            map(_unquoted, re.findall(rf"\$\w+|{_VALUE_PART}", word, re.DOTALL))
        )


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


def repair_excludes(command: str) -> tuple[list[str], bool]:
    """auditwheel's --exclude patterns, and whether the command does anything else of note."""
    pattern = r"""--exclude[= ]+(?:'([^']*)'|"([^"]*)"|(\S+))"""
    usual = (
        r"auditwheel|repair|(-w|--wheel-dir)[= ]*\{dest_dir\}|\{wheel\}|--strip|--only-plat|-v\b"
    )
    excludes = ["".join(groups) for groups in re.findall(pattern, command)]
    return excludes, not command or bool(re.sub(f"{pattern}|{usual}", "", command).strip())
