"""What `init` saves in a project's files."""

from collections.abc import Mapping
from pathlib import Path

from tfbuild.driver.request import Request
from tfbuild.errors import UsageError
from tfbuild.files import write_atomically
from tfbuild.generate.own_source import own_source
from tfbuild.generate.runners import HOSTED, is_hosted
from tfbuild.migrate import test_command
from tfbuild.migrate.migration import Migration
from tfbuild.platforms import target_id
from tfbuild.settings.config import USER_FILE
from tfbuild.settings.editing import editing, key_of, set_value
from tfbuild.settings.model import WORKFLOWS, specs
from tfbuild.toolchain.toolchain import has_pinned_python
from tfbuild.util.redaction import is_secret_name, redact

# The other settings of a run belong to one machine.
_OF_THE_PROJECT = ("sdist", "executor", "cibuildwheel", "timeout", "output-dir", "remote-cache")
_OF_ONE_BUILD = ("nightly", "date")
HOSTED_SETTINGS: dict[str, object] = {"runner": [HOSTED["x86_64"]], "generate": ["workflows"]}


def given_settings(request: Request) -> dict[str, object]:
    """Those from flags and variables, which the workflows would not have otherwise."""
    shown = request.settings.show()
    given = {each.spec.name for each in request.config.assignments if not each.from_file}
    settings = {
        name: shown[name]
        for name, spec in specs().items()
        if name in given and name not in _OF_ONE_BUILD
        if spec.topic != "run" or name in _OF_THE_PROJECT
    }
    for name, value in settings.items():
        keys = value if name.endswith("environment") else ()
        if redact(str(value)) != str(value) or any(map(is_secret_name, keys)):
            raise UsageError(
                f"{name} seems to hold a credential, and init would save it in pyproject.toml",
                "leave it out; logins come from ~/.netrc, and variables from `environment-pass`",
            )
    return settings


def first_settings(request: Request, migration: Migration) -> dict[str, object]:
    """For a project that has no generated workflow yet. Its own settings win over them."""
    settings = request.settings
    chosen = dict(migration.settings)
    if migration.is_hosted and not request.config.origins("runner"):
        chosen |= HOSTED_SETTINGS
    asks_for_nightly = settings.nightly or any(
        request.config.origins(name) for name in specs() if name.startswith("nightly-")
    )
    if (is_hosted(settings.runner) or "runner" in chosen) and not asks_for_nightly:
        chosen["workflows"] = [name for name in WORKFLOWS if name != "nightly"]
    if not settings.install_from and (source := own_source()):
        chosen["install-from"] = source
    return {name: value for name, value in chosen.items() if not request.config.own().origins(name)}


def unpinned_targets(request: Request) -> dict[str, object]:
    """A `skip` for Pythons that tfbuild has for another CPU only, unless they were asked for."""
    unpinned = [
        target_id(target.python.abi, target.platform.arch)
        for target in request.targets()
        if not has_pinned_python(target.python, target.platform.arch)
    ]
    if not unpinned or request.settings.py:
        return {}
    return {"skip": list(dict.fromkeys([*request.settings.skip, *unpinned]))}


def test_settings(request: Request) -> tuple[dict[str, object], str]:
    """Those to add, and what to say of them."""
    commands = [target.settings.test_command for target in request.targets()]
    if request.config.own().origins("test-command"):
        return {}, ""
    uses_tox = any(map(test_command.runs_tox, commands))
    if any(commands) and not uses_tox:
        return {}, ""
    reason = "tox cannot run without a network" if uses_tox else "no test command was set"
    settings = test_command.from_tox(request.project) or test_command.from_files(request.project)
    if not settings:
        return {}, f"{reason}, and no tests were found; set `test-command`"
    own = request.config.own()
    kept = {name: value for name, value in settings.items() if not own.origins(name)}
    return kept, f"{reason}; see that this guess runs all your tests: {settings['test-command']}"


def save(path: Path, settings: Mapping[str, object]) -> None:
    """Puts them in `[tool.tfbuild]`."""
    with editing(path, "tfbuild") as table:
        for name, value in settings.items():
            key = key_of(table, name)
            if table.get(key) != value:
                set_value(table, key, value)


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
