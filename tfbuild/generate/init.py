"""A first `[tool.tfbuild]`, from what a project shows of itself."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import tomlkit

from tfbuild.driver.request import Request
from tfbuild.files import write_atomically
from tfbuild.generate.own_source import own_source
from tfbuild.project.metadata import Project
from tfbuild.settings.model import specs
from tfbuild.settings.rc import USER_FILE
from tfbuild.util.text import read_text

_TEST_NAMES = ("test", "tests", "testing")


def suggested(request: Request) -> dict[str, object]:
    """The settings given as flags, and a way to test if nothing has named one."""
    given = {
        assignment.spec.name
        for assignment in request.config.assignments
        if assignment.origin == "the command line"
    }
    shown = request.settings.show()
    settings = {
        name: shown[name] for name in specs() if name in given and specs()[name].topic != "run"
    }
    if not any(assignment.spec.name == "test-command" for assignment in request.config.assignments):
        settings = dict(_tests(request.project)) | settings
    if not request.settings.install_from and (source := own_source()):
        settings["install-from"] = source
    return settings


def _tests(project: Project) -> Iterator[tuple[str, object]]:
    where = _test_location(project)
    if where is None:
        return
    if group := next((name for name in _TEST_NAMES if name in project.groups), None):
        yield "test-groups", [group]
    elif extra := next((name for name in _TEST_NAMES if name in project.extra_names), None):
        yield "test-extras", [extra]
    yield "test-requires", ["pytest"]
    yield "test-command", f"python -m pytest {where}"


def _test_location(project: Project) -> str | None:
    """A folder beside the code, or the installed package if that holds its tests."""
    root = project.source.root
    for folder in (base / name for base in (project.folder, root) for name in _TEST_NAMES):
        if any(folder.rglob("*test*.py")):
            return "{project}/" + shlex.quote(str(folder.relative_to(root)))
    package = project.name.replace("-", "_")
    folders = (project.folder / package, project.folder / "src" / package)
    return (
        f"--pyargs {package}"
        if package and any(any(folder.rglob("test_*.py")) for folder in folders)
        else None
    )


def add_table(path: Path, settings: dict[str, object]) -> None:
    """Appends with the file's own line ends, so that no byte before the table changes."""
    text = path.read_bytes().decode() if path.is_file() and read_text(path) else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    while text and not text.endswith(newline * 2):
        text += newline
    lines = ["[tool.tfbuild]", *(f"{name} = {_inline(value)}" for name, value in settings.items())]
    text += "".join(line + newline for line in lines)
    write_atomically(path, text)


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
