"""A project's folder of compiled objects.

Builds write to it, and could forge what is there. So each project has its own, and a wheel is
offered to other checkouts only if no other build can have written there.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfbuild.backend import variables
from tfbuild.cache import Cache
from tfbuild.driver.run import Run
from tfbuild.files import write_atomically
from tfbuild.plan import Target
from tfbuild.remote_cache import objects as remote_objects
from tfbuild.util import events
from tfbuild.util.digests import digest

_DEPTH = 6  # ccache's own folders are no deeper


def open_folder(run: Run, target: Target, *, by_hand: bool = False) -> Path:
    """`by_hand`: the user's own command is to run there, not the project's build."""
    cache, home = run.result_cache(target).cache, _home(run, target)
    folder = run.once(("objects", home), lambda: _checked(run, cache, home))
    with cache.lock(f"objects-{home.name}"):
        writer = "" if by_hand else _writer(run, target)
        if not folder.exists():
            write_atomically(_stamp(folder), writer)
            folder.mkdir()
        elif _stamped(folder) != writer:
            _stamp(folder).unlink(missing_ok=True)
    return folder


@contextmanager
def shared_remotely(run: Run, target: Target, step: str) -> Iterator[None]:
    """Fetches what this step used when it last ran, and afterwards sends what it used now."""
    remote, cache = run.result_cache(target).remote, run.machine.cache
    if remote is None:
        yield
        return
    folder = open_folder(run, target)
    # Much of another Python's work serves a target that has never been built.
    scopes = (target.id, (target.platform.arch, target.variant))
    keys = [f"objects/{digest(run.project_id(target), step, scope)}" for scope in scopes]
    with cache.scratch() as staging:
        began = staging.stat().st_mtime_ns  # by the clock that stamps files
        if names := remote_objects.download(remote, keys, folder, staging):
            _stamp(folder).unlink(missing_ok=True)
            remote_objects.move_in(names, staging, folder)
            events.emit("detail", target.id, f"fetched {len(names)} objects from the remote cache")
    yield
    if remote.server.can("write"):
        with cache.scratch() as staging:
            remote_objects.upload(remote, keys, folder, staging, began)


def is_only_writer(run: Run, target: Target) -> bool:
    """Whether only builds of this very source, with these settings, have had the folder."""
    return _stamped(_home(run, target)) == _writer(run, target)


def _home(run: Run, target: Target) -> Path:
    name = run.project.name[:100] or "unnamed"
    results = run.result_cache(target)
    return results.cache.root / "objects" / name / results.local_key(run.project_id(target))


def _writer(run: Run, target: Target) -> str:
    snapshot, settings = run.snapshot(target), target.settings
    return digest(
        (snapshot.digest, snapshot.subfolder, snapshot.git_state, snapshot.edits),
        (settings.package, settings.show("build", "lock"), run.machine.network),
        run.downloads.key,
        variables.passed_in(settings, run.environ, build=True),
    )


def _stamp(folder: Path) -> Path:
    """Beside the folder, out of a build's reach."""
    return folder.with_suffix(".writer")


def _stamped(folder: Path) -> str | None:
    try:
        return _stamp(folder).read_text(errors="replace")
    except OSError:
        return None


def _checked(run: Run, cache: Cache, folder: Path) -> Path:
    """What a build left there must not stop a later compiler, or `cache prune`."""

    def discard_if_damaged() -> bool:
        if not os.path.lexists(folder) or _is_plain(str(folder), _DEPTH):
            return True
        events.warn("a build left other things than objects in the compiler cache; dropping it")
        _stamp(folder).unlink(missing_ok=True)
        return cache.discard_if_alone(folder)

    if not discard_if_damaged():
        return cache.folder() / "objects"
    run.callback(discard_if_damaged)
    return folder


def _is_plain(path: str, depth: int) -> bool:
    """Whether it holds only ordinary files and folders that their owner can use."""
    with suppress(FileNotFoundError):  # another run's ccache is at work
        mode = os.lstat(path).st_mode
        if not stat.S_ISDIR(mode):
            return stat.S_ISREG(mode) and depth < _DEPTH - 1
        if depth == 0 or mode & stat.S_IRWXU != stat.S_IRWXU:
            return False
        return all(_is_plain(f"{path}/{name}", depth - 1) for name in os.listdir(path))
    return True
