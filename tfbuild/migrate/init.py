"""What `init` saves in a project's files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tfbuild.driver.request import Request
from tfbuild.errors import NotBuildable, UsageError, abbreviate
from tfbuild.files import write_atomically
from tfbuild.generate.own_source import own_source
from tfbuild.generate.repository import Repository
from tfbuild.generate.runners import HOSTED, is_hosted
from tfbuild.locks.hooks_lock import hooks_of
from tfbuild.migrate import test_command
from tfbuild.migrate.cibuildwheel_table import save_jobs, skip_tests_on_rare_systems, table_path
from tfbuild.migrate.migration import Migration
from tfbuild.migrate.old_glibc import too_old_for
from tfbuild.settings.config import USER_FILE
from tfbuild.settings.editing import add_override, editing, key_of, restored_on_failure, set_value
from tfbuild.settings.model import WORKFLOWS, Settings, specs
from tfbuild.toolchain.toolchain import has_pinned_python
from tfbuild.util.redaction import is_secret_name, redact
from tfbuild.util.text import read_toml, table_at

# The other settings of a run belong to one machine.
_OF_THE_PROJECT = (
    "sdist",
    "executor",
    "cibuildwheel",
    "timeout",
    "output-dir",
    "remote-cache",
    "cluster",
)
_OF_ONE_BUILD = ("nightly", "date")
_HOSTED: dict[str, object] = {"runner": [HOSTED["x86_64"]], "generate": ["workflows"]}

# Reads the project as its files now are, for a command.
Reopen = Callable[[str], Request]


def save_settings(
    asked: Request, reopen: Reopen, migration: Migration | None, *, hosted: bool
) -> dict[str, Path]:
    """Returns the file of each tool whose table changed. After an error, none has."""
    files = {"cibuildwheel": table_path(asked.project), "tfbuild": _own_file(asked)}
    before = {tool: _table(path, tool) for tool, path in files.items()}
    settings = (_HOSTED if hosted else {}) | _given_settings(asked)
    with restored_on_failure(*files.values()):
        if migration:
            settings = _first_settings(asked, migration, hosted=hosted) | settings
        if migration and migration.builds and asked.settings.cibuildwheel:
            save_jobs(asked.project, migration.builds, migration.jobs)
        save(files["tfbuild"], settings)
        if migration and "libc" in settings and not asked.config.own().origins("libc"):
            save(files["tfbuild"], _for_refused_targets(reopen("init")))
        save(files["tfbuild"], _unpinned_targets(reopen("init")))
        if migration:
            migration.unread += _add_tests(reopen("init"), migration)
        if migration and "glibc" in settings and not asked.config.own().origins("glibc"):
            migration.unread += _raise_glibc_where_needed(reopen("init"))
    return {tool: path for tool, path in files.items() if _table(path, tool) != before[tool]}


def _repository(request: Request) -> Repository:
    return Repository.of(request.project.source.home)


def _own_file(request: Request) -> Path:
    return request.project.source.root / "pyproject.toml"


def _table(path: Path, tool: str) -> dict[str, Any]:
    return table_at(read_toml(path), "tool", tool) if path.is_file() else {}


def _given_settings(request: Request) -> dict[str, object]:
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


def _first_settings(request: Request, migration: Migration, *, hosted: bool) -> dict[str, object]:
    """For a project that has no generated workflow yet. Its own settings win over them."""
    settings = request.settings
    chosen = dict(migration.settings)
    ci = settings.ci if request.config.origins("ci") else _repository(request).usual_ci
    if ci == "gitlab":  # its jobs need no image of the project's
        chosen |= {"ci": ci, "generate": ["workflows"]}
        chosen.pop("release-on", None)
    elif (hosted or migration.is_hosted) and not request.config.origins("runner"):
        chosen |= _HOSTED
    asks_for_nightly = settings.nightly or any(
        request.config.origins(name) for name in specs() if name.startswith("nightly-")
    )
    if (hosted or is_hosted(settings.runner) or "runner" in chosen) and not asks_for_nightly:
        chosen["workflows"] = [name for name in WORKFLOWS if name != "nightly"]
    if not settings.install_from and (source := own_source()):
        chosen["install-from"] = source
    return {name: value for name, value in chosen.items() if not request.config.own().origins(name)}


def _for_refused_targets(request: Request) -> dict[str, object]:
    """Has cibuildwheel build the musllinux wheels that tfbuild cannot, if there may be any.

    What a hook installs shows only when it is locked.
    """
    platforms = list(dict.fromkeys([*request.settings.other_platforms, "linux"]))
    try:
        targets = request.targets()
    except NotBuildable:
        return {"other-platforms": platforms}
    has_hooks = any(any(hooks_of(target)) for target in targets if target.platform.is_musl)
    return {"other-platforms": platforms} if has_hooks else {}


def _unpinned_targets(request: Request) -> dict[str, object]:
    """A `skip` for Pythons that tfbuild has for another CPU only, unless they were asked for."""
    unpinned = [
        target.plain_id
        for target in request.targets()
        if not has_pinned_python(target.python, target.platform.arch)
    ]
    if not unpinned or request.settings.py:
        return {}
    return {"skip": list(dict.fromkeys([*request.settings.skip, *unpinned]))}


def _add_tests(request: Request, migration: Migration) -> list[str]:
    """Saves a guess where there is no command that can run. Returns what to say of that."""
    own = request.config.own()
    commands = [target.settings.test_command for target in request.targets()]
    uses_tox = any(map(test_command.runs_tox, commands))
    if own.origins("test-command") or (any(commands) and not uses_tox):
        return []
    reason = "tox cannot run without a network" if uses_tox else "no test command was set"
    guess = test_command.from_tox(request.project) or test_command.from_files(request.project)
    if not guess:
        return [f"{reason}, and no tests were found; set `test-command`"]
    save(_own_file(request), {name: guess[name] for name in guess if not own.origins(name)})
    if not uses_tox and request.settings.cibuildwheel:
        skip_tests_on_rare_systems(request.project, migration.builds)
    return [f"{reason}; see that this guess runs all your tests: {guess['test-command']}"]


def _raise_glibc_where_needed(request: Request) -> list[str]:
    """Adds an override for targets that the saved `glibc` is too old for, and says so."""
    needing = too_old_for(request)
    if not needing:
        return []
    with editing(_own_file(request), "tfbuild") as table:
        add_override(table, {"select": list(needing), "glibc": Settings.glibc, "older-tag": True})
    packages = ", ".join(sorted(set(needing.values())))
    return [
        f"glibc is {Settings.glibc} for {abbreviate(list(needing))}, as {packages} has no older "
        "wheel there"
    ]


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
