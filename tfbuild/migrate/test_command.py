"""A way to test a project that names none which can run here."""

import configparser
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.version import Version

from tfbuild.errors import UsageError
from tfbuild.project.metadata import Project
from tfbuild.util.text import read_text, read_toml

_TEST_NAMES = ("test", "tests", "testing")
_PYTEST_FILES = ("test_*.py", "*_test.py", "conftest.py")
_PYTEST_SETTINGS = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_NETWORK_MARKER = re.compile(r"""(?:^|[\s"'])((?:needs_|requires_)?(?:network|internet)|online):""")
_HAS_TESTS = re.compile(r"(?m)^(def test|class \w+\(.*TestCase\))")
_RUNS_TESTS = re.compile(r"(python -m )?(pytest|py\.test|unittest)\b")
_FOR_SOME_FACTORS = re.compile(r"[\w,!{}.-]+: ")
_TOX_PLACES = {"{envpython}": "python", "{env_python}": "python", "{toxinidir}": "{project}"}


def runs_tox(command: str) -> bool:
    return bool(re.match(r"(python3? -m )?tox\b", command))


def from_tox(project: Project) -> dict[str, object]:
    """What tox.ini's default environment runs; empty unless that is plainly a test runner."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(OSError, UsageError, configparser.Error):
        parser.read_string(read_text(project.folder / "tox.ini"))

    def lines(key: str) -> list[str]:
        text = parser.get("testenv", key, fallback="").replace("\\\n", " ")
        text = re.sub(r"\{posargs:?([^{}]*)\}", r"\1", text)
        for place, value in _TOX_PLACES.items():
            text = text.replace(place, value)
        found = (" ".join(line.partition(" #")[0].split()) for line in text.splitlines())
        return [line for line in found if line and not _FOR_SOME_FACTORS.match(line)]

    commands = [command for command in lines("commands") if _RUNS_TESTS.match(command)]
    if not commands or re.search(r"\{(?!project\})", " ".join(commands + lines("deps"))):
        return {}
    # tox runs in the project's folder, where the source would hide the wheel.
    folders = [name for name in _TEST_NAMES if (project.source.root / name).is_dir()]
    settings = {
        "test-requires": lines("deps"),
        "test-extras": " ".join(lines("extras")).replace(",", " ").split(),
        "test-groups": lines("dependency_groups"),
        "test-sources": folders,
        "test-command": " && ".join(commands),
    }
    return {name: value for name, value in settings.items() if value} if folders else {}


def from_files(project: Project) -> dict[str, object]:
    """pytest, which also runs unittest's cases; empty if no file looks like a test."""
    arguments = _test_location(project)
    if arguments is None:
        return {}
    settings: dict[str, object] = {}
    if group := next((name for name in _TEST_NAMES if name in project.groups), None):
        settings["test-groups"] = [group]
    elif extra := next((name for name in _TEST_NAMES if name in project.extra_names), None):
        settings["test-extras"] = [extra]
    elif groups := [name for name in project.groups if "pytest" in str(project.group(name))]:
        settings["test-groups"] = [min(groups, key=lambda name: len(project.group(name)))]
    listed = (f"-r {{project}}/{name}" for name in _requirements_files(project))
    settings["test-requires"] = [_pytest_of(project), *(() if settings else listed)]
    if markers := _network_markers(project):
        arguments += f' -m "not ({" or ".join(markers)})"'
    return settings | {"test-command": f"python -m pytest {arguments}"}


def _network_markers(project: Project) -> list[str]:
    """Those that pytest's settings register. The test root has no network."""
    paths = filter(Path.is_file, (project.folder / name for name in _PYTEST_SETTINGS))
    text = "\n".join(path.read_text(errors="replace") for path in paths)
    return sorted(set(_NETWORK_MARKER.findall(text.partition("markers")[2])))


def _pytest_of(project: Project) -> str:
    """No newer than in the project's uv.lock, as a new one often turns old tests into errors."""
    path = project.source.root / "uv.lock"
    with suppress(UsageError, LookupError, TypeError, ValueError):
        packages = read_toml(path)["package"] if path.is_file() else []
        versions = (Version(each["version"]) for each in packages if each["name"] == "pytest")
        return f"pytest<={max(versions)}"
    return "pytest"


def _requirements_files(project: Project) -> Iterator[str]:
    for name in ("test-requirements.txt", *(f"{each}/requirements.txt" for each in _TEST_NAMES)):
        if (project.source.root / name).is_file():
            yield name


def _test_location(project: Project) -> str | None:
    """A folder beside the code, or the installed package if that holds its tests."""
    root = project.source.root
    for folder in (base / name for base in (project.folder, root) for name in _TEST_NAMES):
        if any(folder.rglob("*test*.py")):
            place = "{project}/" + shlex.quote(str(folder.relative_to(root)))
            return f'-o "python_files=*test*.py" {place}' if _has_odd_names(folder) else place
    package = project.name.replace("-", "_")
    folders = (project.folder / package, project.folder / "src" / package)
    if package and any(any(folder.rglob("test_*.py")) for folder in folders):
        return f"--pyargs {package}"
    # A library in another language often has them with its bindings.
    patterns = (f"{above}python/{name}/test_*.py" for above in ("", "*/") for name in _TEST_NAMES)
    nested = sorted(path.parent for pattern in patterns for path in root.glob(pattern))
    return "{project}/" + shlex.quote(str(nested[0].relative_to(root))) if nested else None


def _has_odd_names(folder: Path) -> bool:
    """Whether pytest would pass over a file with tests, as it does tests.py."""
    for path in folder.rglob("*test*.py"):
        is_collected = any(fnmatchcase(path.name, pattern) for pattern in _PYTEST_FILES)
        if not is_collected and _HAS_TESTS.search(path.read_text(errors="replace")):
            return True
    return False
