"""Changes an unpacked wheel's name, version, platform tag and dependencies, keeping them agreed."""

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfbuild.errors import Error
from tfbuild.wheels.wheel import escape, parse_name

_REQUIREMENT_NAME = re.compile(r"Requires-Dist:\s*([\w.-]+)")


def dist_info(tree: Path) -> Path:
    found = [path for path in tree.glob("*.dist-info") if (path / "METADATA").is_file()]
    if len(found) != 1 or not (found[0] / "WHEEL").is_file():
        raise Error("the backend's wheel lacks one .dist-info folder with METADATA and WHEEL")
    return found[0]


def retag(tree: Path, file_name: str, platform: str, python: str = "") -> str:
    """Gives this platform tag, and any `python` such as cp311-abi3. Returns the new file name."""
    if python:
        file_name = f"{file_name.rsplit('-', 3)[0]}-{python}-{platform}.whl"
    file_name = f"{file_name.rpartition('-')[0]}-{platform}.whl"
    tags = sorted(map(str, parse_name(file_name).tags))
    path = dist_info(tree) / "WHEEL"
    lines = [
        line
        for line in path.read_text("utf-8", "replace").splitlines()
        if line and not line.startswith("Tag:")
    ]
    lines = [re.sub(r"^(Root-Is-Purelib:).*", r"\1 false", line) for line in lines]
    path.write_text("\n".join([*lines, *(f"Tag: {tag}" for tag in tags)]) + "\n", "utf-8")
    return file_name


def rename(tree: Path, file_name: str, name: str, version: str) -> str:
    """Gives this name and version, and returns the new file name."""
    old = parse_name(file_name).distribution

    def renamed(line: str) -> str:
        if line.startswith("Name:"):
            return f"Name: {name}"
        if line.startswith("Version:"):
            return f"Version: {version}"
        # An extra that gathers the project's other extras names the project.
        required = _REQUIREMENT_NAME.match(line)
        if required and canonicalize_name(required[1]) == old:
            return f"Requires-Dist: {name}{line[required.end() :]}"
        return line

    lines, body = _read_metadata(tree)
    _write_metadata(tree, [renamed(line) for line in lines], body)
    stem = f"{escape(name)}-{version}"
    folder = dist_info(tree)
    for path in (folder.with_suffix(".data"), folder):
        if path.exists():
            path.rename(tree / (stem + path.suffix))
    return f"{stem}-{file_name.split('-', 2)[2]}"


def dependency_names(tree: Path) -> set[str]:
    matches = map(_REQUIREMENT_NAME.match, _read_metadata(tree)[0])
    return {canonicalize_name(match[1]) for match in matches if match}


def add_dependencies(tree: Path, requirements: Sequence[str]) -> None:
    lines, body = _read_metadata(tree)
    _write_metadata(tree, [*lines, *(f"Requires-Dist: {each}" for each in requirements)], body)


def narrow_dependency(tree: Path, name: str, specifier: str) -> None:
    """Adds a specifier to a requirement that holds everywhere, or else adds a requirement."""
    lines, body = _read_metadata(tree)
    for number, line in enumerate(lines):
        required = _REQUIREMENT_NAME.match(line)
        if required and canonicalize_name(required[1]) == name and not re.search("[;@]", line):
            requirement = Requirement(line.partition(":")[2])
            requirement.specifier &= specifier
            lines[number] = f"Requires-Dist: {requirement}"
            break
    else:
        lines.append(f"Requires-Dist: {name}{specifier}")
    _write_metadata(tree, lines, body)


def _read_metadata(tree: Path) -> tuple[list[str], str]:
    text = (dist_info(tree) / "METADATA").read_text("utf-8", "surrogateescape")
    head, gap, body = text.partition("\n\n")
    return head.rstrip("\n").split("\n"), f"\n{body}" if gap else ""


def _write_metadata(tree: Path, lines: list[str], body: str) -> None:
    text = "\n".join(lines) + "\n" + body
    (dist_info(tree) / "METADATA").write_text(text, "utf-8", "surrogateescape")
