"""before-all: run once for all Pythons, and kept until its own inputs change."""

import glob
import posixpath
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from tfbuild.backend import kept_warnings, variables
from tfbuild.driver.failed_steps import keeping_failure
from tfbuild.driver.run import Run
from tfbuild.engines import objects
from tfbuild.errors import Error
from tfbuild.files import read_start
from tfbuild.locks.downloads_lock import Fetched
from tfbuild.locks.lockfile import parse_pins
from tfbuild.parts.bazel import step as bazel
from tfbuild.parts.rust import step as rust
from tfbuild.parts.rust.cargo_pins import CargoPins
from tfbuild.plan import Target
from tfbuild.platforms import BEFORE_ALL_PYTHON
from tfbuild.project.needs import Needs
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.workspace import compilers, system_folders
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.steps.workspace.stand_ins import MoreNeeded
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.own_code import own_code
from tfbuild.util.serialize import to_json
from tfbuild.util.text import MAX_TEXT_BYTES

_SETTINGS = (
    *("before-all", "download", "environment", "action_env", "package"),
    *("copt", "linkopt", "cpu-level", "waive", "strip", "debug-symbols"),
)
_FETCHED = "fetched.json"
_SCRIPTS = (".sh", ".bash", ".py")
_HINT = "before-all sees only the project files that it names; list others in before-all-files"


def key(run: Run, requirements: Requirements) -> str:
    """All that can change what it leaves."""
    target = requirements.target
    root, snapshot = run.machine.toolchain(target).before_all_root, run.snapshot(target)
    files, shown = _input_files(target, snapshot), target.settings.show()
    return digest(
        own_code(),
        run.project_id(target),  # it is compiled with that project's objects
        (root.key, target.variant, {name: shown[name] for name in _SETTINGS}),
        variables.passed_in(target.settings, run.environ, build=True),
        (target.needs.before_all, target.needs.before_all_pins.strip()),
        (run.source_date_epoch, run.downloads.key),
        CargoPins(requirements, snapshot).crates(),
        (snapshot.digest_of(files), snapshot.order_of(files)),
        (snapshot.git_state, snapshot.edits) if target.shares_before_all else None,
    )


def result(run: Run, requirements: Requirements, log: Path) -> Path:
    """A folder with the launcher's `trace`, its warnings, and what was installed in `prefix`.

    One that is shared has `source`, `usr`, `opt` and `tmp` in place of `prefix`.
    """
    target = requirements.target

    def make(folder: Path) -> None:
        with (
            events.activity(target.id, "before-all"),
            before_all_space(run, requirements, log) as space,
            objects.shared_remotely(run, target, "before-all"),
        ):
            _run_hook(space)
            _keep(space, folder)

    def attempt() -> Path | MoreNeeded:
        try:
            return run.result_cache(target).get("prefixes", name, make)
        except MoreNeeded as more:  # the other Pythons need not find that out again
            return more

    name = key(run, requirements)
    found = run.once(("before-all", name), attempt)
    if isinstance(found, MoreNeeded):
        raise found
    return found


def fetched(folder: Path) -> set[Fetched]:
    """What it downloaded for this result."""
    return msgspec.json.decode((folder / _FETCHED).read_bytes(), type=set[Fetched])


def own_requirements(requirements: Requirements) -> Requirements:
    """For before-all's own Python, on this machine."""
    target, host = requirements.target, requirements.resolver.machine.host
    platform = target.platform.for_tools(host)
    needs = Needs(build=target.needs.before_all)
    own = replace(target, python=BEFORE_ALL_PYTHON, platform=platform, needs=needs)
    return Requirements(requirements.resolver, requirements.project, own, None)


@contextmanager
def before_all_space(
    run: Run, requirements: Requirements, log: Path, *, by_hand: bool = False
) -> Iterator[Workspace]:
    """A workspace that is ready for the hook."""
    target, machine = requirements.target, run.machine
    with machine.cache.scratch() as scratch:
        space = Workspace(run, target, machine.toolchain(target).before_all_root, scratch, log)
        space.kind, space.python = "before_all", BEFORE_ALL_PYTHON
        shared = target.shares_before_all
        space.add_project(None if shared else _input_files(target, run.snapshot(target)))
        space.add_downloads(target.settings.download)
        space.make_venv(paths.python(BEFORE_ALL_PYTHON, machine.host), for_hooks=True)
        if pins := parse_pins(target.needs.before_all_pins, "before-all's pins"):
            own = own_requirements(requirements)
            space.add_requirements(own.install("build", pins, own.target.platform))
        compilers.configure(space, by_hand=by_hand)
        rust.configure(space, requirements)
        bazel.configure(space)
        if shared:
            system_folders.open_for_writing(space)
        else:
            space.writable(paths.PREFIX)
        with keeping_failure(space):
            yield space


def _run_hook(space: Workspace) -> None:
    target, snapshot = space.target, space.run.snapshot(space.target)
    try:
        space.hook("before-all", target.settings.before_all)
    except CommandFailed as failure:
        if _misses_a_project_file(failure, snapshot, _input_files(target, snapshot)):
            failure.hint = _HINT
        raise


def _keep(space: Workspace, folder: Path) -> None:
    (folder / "trace").write_text("\n".join(sorted(compilers.trace(space))), "utf-8")
    if space.target.shares_before_all:
        space.source.rename(folder / "source")
        system_folders.keep(space, folder)
    else:
        space.writable(paths.PREFIX).rename(folder / "prefix")
    kept_warnings.write(folder, space.warnings)
    (folder / _FETCHED).write_bytes(to_json(sorted(space.fetched())))
    try:
        _make_plain(folder)
    except (OSError, RecursionError) as error:
        raise Error(f"cannot keep what before-all left: {error}", "have it clean up") from None


def _make_plain(folder: Path) -> None:
    """tfbuild must be able to read it all, to check it and to copy it."""
    for path in folder.iterdir():
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            path.chmod(mode | stat.S_IRWXU)
            _make_plain(path)
        elif stat.S_ISREG(mode):
            path.chmod(mode | stat.S_IRUSR | stat.S_IWUSR)
        elif not stat.S_ISLNK(mode):
            path.unlink()


def _misses_a_project_file(failure: CommandFailed, snapshot: Snapshot, given: list[str]) -> bool:
    """Whether it complained of a file or folder that the project has and it was not given."""
    complaints = re.findall(
        r".*(?:No such file|not found|No rule|does not (?:exist|appear)|No module).*",
        failure.log_excerpt,
    )
    words = set(re.findall(r"[\w+@-][\w.+@-]*", " ".join(complaints)))
    words |= {f"{word}.py" for word in words}
    hidden = snapshot.files.keys() - set(given)
    return any(not words.isdisjoint(name.split("/")) for name in hidden)


def _input_files(target: Target, snapshot: Snapshot) -> list[str]:
    """Those that the settings list or the command names, and those that its scripts name."""
    settings = target.settings
    if target.shares_before_all:
        return list(snapshot.files)
    chosen = set(snapshot.matching(settings.before_all_files))
    texts = [
        (".", variables.fill(settings.before_all, {"project": ".", "package": settings.package}))
    ]
    for folder, text in texts:  # grows as scripts are found
        words = {word.removeprefix(paths.PROJECT) for word in re.findall(r"[\w./+@-]+", text)}
        names = {posixpath.normpath(f"{base}/{word}") for word in words for base in (".", folder)}
        # In a script, a bare word that happens to be a folder's name is seldom meant as one.
        is_command = len(texts) == 1
        folders = [name for name in names if is_command or "/" in name or name + "/" in words]
        files = {posixpath.normpath(snapshot.subfolder + name) for name in names}
        named = (files & snapshot.files.keys()) | set(snapshot.matching(map(glob.escape, folders)))
        scripts = [name for name in named - chosen if name in files and name.endswith(_SCRIPTS)]
        chosen |= named
        for name in sorted(scripts):
            path = snapshot.freeze() / name
            if path.is_file() and not path.is_symlink():
                place = posixpath.relpath("/" + posixpath.dirname(name), "/" + snapshot.subfolder)
                texts.append((place, read_start(path, MAX_TEXT_BYTES).decode(errors="replace")))
    return sorted(chosen)
