"""A first `[tool.tfbuild]`, from what a project shows of itself."""

import codecs
import json
import re
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import tomlkit

from tfbuild.files import read_text, write_atomically
from tfbuild.pipeline.request import Request
from tfbuild.project.metadata import Project
from tfbuild.settings.model import specs
from tfbuild.settings.rc import USER_FILE

_TEST_NAMES = ("test", "tests", "testing")


def suggested(request: Request) -> dict[str, object]:
    """The settings given as flags, and a way to test if nothing has named one."""
    given = {
        each.spec.name for each in request.config.assignments if each.origin == "the command line"
    }
    shown = request.settings.show()
    settings = {
        name: shown[name] for name in specs() if name in given and specs()[name].topic != "run"
    }
    if not any(each.spec.name == "test-command" for each in request.config.assignments):
        settings = dict(_tests(request.project)) | settings
    if not request.settings.install_from and (source := _own_source()):
        settings["install-from"] = source
    return settings


def _tests(project: Project) -> Iterator[tuple[str, object]]:
    places = (
        f"{folder}{name}"
        for folder in dict.fromkeys((f"{project.package}/", "./"))
        for name in _TEST_NAMES
    )
    found = next(
        (each for each in places if any((project.source.root / each).rglob("*test*.py"))), None
    )
    if found is None:
        return
    group = next((name for name in _TEST_NAMES if name in project.groups), None)
    extra = next((name for name in _TEST_NAMES if name in (project.extras or ())), None)
    if group or extra:
        yield ("test-groups", [group]) if group else ("test-extras", [extra])
    yield "test-requires", ["pytest"]
    yield "test-command", f"python -m pytest {{project}}/{found.removeprefix('./')}"


def _own_source() -> str:
    """The commit that this tfbuild was installed from, if it came from a public repository."""
    try:
        origin = json.loads(metadata.distribution("tfbuild").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return ""
    commit = origin.get("vcs_info", {}).get("commit_id")
    return (
        f"git+{origin['url']}@{commit}"
        if commit and re.fullmatch(r"https://[^@]+", origin["url"])
        else ""
    )


def add_table(path: Path, settings: dict[str, object]) -> None:
    """Appends, in the file's own encoding and line ends, so that no byte before it changes."""
    old = path.read_bytes() if path.is_file() else b""
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    encoding = marks.get(old[:2], "utf-8")
    text = read_text(path) if old else ""
    gap = "\n" * (2 - min(2, len(text) - len(text.rstrip("\n")))) if text else ""
    lines = ["[tool.tfbuild]", *(f"{name} = {_inline(value)}" for name, value in settings.items())]
    ending = "\r\n" if "\r\n".encode(encoding) in old else "\n"
    write_atomically(
        path, old + (gap + "\n".join(lines) + "\n").replace("\n", ending).encode(encoding)
    )


def _inline(value: object) -> str:
    holder = tomlkit.array()
    holder.append(value)
    return holder[0].as_string()  # type: ignore[no-any-return]


def ignore_outputs(root: Path, output: str) -> bool:
    """Adds what should stay untracked to .gitignore. Returns whether it had to."""
    path = root / ".gitignore"
    old = path.read_bytes() if path.is_file() else b""
    listed = {line.strip().strip("/") for line in old.decode(errors="replace").splitlines()}
    missing = [
        name for name in (output, USER_FILE) if name not in listed and not Path(name).is_absolute()
    ]
    if not missing or not (root / ".git").exists():
        return False
    ending = b"\r\n" if b"\r\n" in old else b"\n"
    gap = ending if old and not old.endswith(b"\n") else b""
    write_atomically(path, old + gap + b"".join(b"/" + name.encode() + ending for name in missing))
    return True
