"""The shell text in cibuildwheel's settings: environments, and the repair command."""

import re
from collections.abc import Iterator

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
