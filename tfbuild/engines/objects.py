"""A project's folder of compiled objects.

Builds write to it, and could forge what is there. So each project has its own, and a wheel is
offered to other checkouts only if no other build can have written there.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.engines.caller import Owner
from tfbuild.engines.stores import Stores
from tfbuild.files import write_atomically
from tfbuild.remote_cache import objects as remote_objects
from tfbuild.remote_cache.objects import Loan
from tfbuild.remote_cache.results import Results
from tfbuild.steps.action import Action, BeforeAll, Build, Shell
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.once import Once

_DEPTH = 6  # ccache's own folders are no deeper


class ObjectFolders(ExitStack):
    """Those that one run uses. Each is checked when it is first opened, and when the run ends."""

    def __init__(self, stores: Stores) -> None:
        super().__init__()
        self._stores = stores
        self._once = Once()

    @contextmanager
    def lend(self, action: Action, owner: Owner | None) -> Iterator[Loan | None]:
        """For one step; None if it compiles nothing. The remote cache is kept in step meanwhile."""
        if owner is None or action.step.root == "test":
            yield None
            return
        results = self._stores.of(action)
        loan = Loan(self._open(results, owner, action), _listing_keys(owner, action))
        if results.remote is None or not isinstance(action.step, BeforeAll | Build):
            yield loan
            return

        def before_adding(count: int) -> None:
            _stamp(loan.folder).unlink(missing_ok=True)
            text = f"fetched {count} objects from the remote cache"
            events.emit("detail", action.target.id, text)

        with remote_objects.shared(results.remote, results.cache, loan, before_adding):
            yield loan

    def _open(self, results: Results, owner: Owner, action: Action) -> Path:
        home = _home(results, owner)
        folder = self._once(home, lambda: self._checked(results.cache, home))
        # A command of the user's is not the project's build.
        writer = "" if isinstance(action.step, Shell) else owner.writer
        with results.cache.lock(f"objects-{home.name}"):
            if not folder.exists():
                write_atomically(_stamp(folder), writer)
                folder.mkdir()
            elif _stamped(folder) != writer:
                _stamp(folder).unlink(missing_ok=True)
        return folder

    def _checked(self, cache: Cache, folder: Path) -> Path:
        """What a build left there must not stop a later compiler, or `cache prune`."""

        def discard_if_damaged() -> bool:
            if not os.path.lexists(folder) or _is_plain(str(folder), _DEPTH):
                return True
            events.warn("a build left other things than objects in the compiler cache; dropping it")
            _stamp(folder).unlink(missing_ok=True)
            return cache.discard_if_alone(folder)

        if not discard_if_damaged():
            return cache.folder() / "objects"
        self.callback(discard_if_damaged)
        return folder


def _listing_keys(owner: Owner, action: Action) -> list[str]:
    target = action.target
    # Much of another Python's work serves a target that has never been built.
    scopes = (target.id, (target.platform.arch, target.variant))
    return [digest(owner.id, action.step, scope) for scope in scopes]


def is_only_writer(results: Results, owner: Owner) -> bool:
    """Whether only builds of this very source, with these settings, have had the folder."""
    return _stamped(_home(results, owner)) == owner.writer


def _home(results: Results, owner: Owner) -> Path:
    name = owner.name[:100] or "unnamed"
    return results.cache.root / "objects" / name / results.local_key(owner.id)


def _stamp(folder: Path) -> Path:
    """Beside the folder, out of a build's reach."""
    return folder.with_suffix(".writer")


def _stamped(folder: Path) -> str | None:
    try:
        return _stamp(folder).read_text(errors="replace")
    except OSError:
        return None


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
