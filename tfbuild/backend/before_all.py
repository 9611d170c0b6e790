"""before-all: run once for all Pythons, and kept until its own inputs change."""

import glob
import posixpath
import re
from pathlib import Path

from tfbuild import events
from tfbuild.backend import compilers, environments, variables
from tfbuild.backend.diagnosis import StepFailed
from tfbuild.backend.run import Run
from tfbuild.backend.workspace import Workspace
from tfbuild.digests import digest
from tfbuild.executors.base import Command
from tfbuild.files import read_start
from tfbuild.own_code import own_code
from tfbuild.plan import Target
from tfbuild.platforms import BEFORE_ALL_PYTHON
from tfbuild.project.snapshot import Snapshot
from tfbuild.text import MAX_TEXT_BYTES
from tfbuild.toolchain import paths

_SETTINGS = (
    *("before-all", "download", "environment", "action_env", "package"),
    *("copt", "linkopt", "cpu-level", "waive"),
)
_SCRIPTS = (".sh", ".bash", ".py")
_HINT = "before-all sees only the project files that it names; list others in before-all-files"


def prefix(run: Run, target: Target, log: Path) -> Path:
    """A folder with what was installed in `prefix`, and the launcher's `trace`."""
    root, snapshot = run.machine.toolchain(target).before_all_root, run.snapshot(target)
    files, shown = _input_files(target, snapshot), target.settings.show()
    key = digest(
        own_code(),
        run.project_id(target),  # it is compiled with that project's objects
        root.key,
        target.variant,
        {name: shown[name] for name in _SETTINGS},
        variables.passed_in(target.settings, run.environ, build=True),
        run.source_date_epoch,
        snapshot.digest_of(files),
        snapshot.order_of(files),
    )

    def make(folder: Path) -> None:
        with events.activity(target.id, "before-all"), run.machine.cache.scratch() as scratch:
            space = Workspace(run, target, root, scratch, log)
            space.add_project(files)
            space.add_downloads(target.settings.download)
            environments.make_venv(
                space.venv, BEFORE_ALL_PYTHON, paths.python(BEFORE_ALL_PYTHON, run.machine.host)
            )
            compilers.configure(space)
            installed = space.writable(paths.PREFIX)
            try:
                space.shell("before-all", target.settings.before_all)
            except StepFailed as failure:
                if _misses_a_project_file(failure, snapshot, files):
                    failure.hint = _HINT
                raise
            # tfbuild must be able to read it, to check it later.
            space.execute(Command(("/bin/chmod", "-R", "u+rwX", paths.PREFIX), log=log))
            installed.rename(folder / "prefix")
            (folder / "trace").write_text("\n".join(sorted(compilers.trace(space))), "utf-8")

    return run.result_cache(target).get("prefixes", key, make)


def _misses_a_project_file(failure: StepFailed, snapshot: Snapshot, given: list[str]) -> bool:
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
