"""Finished results: in this machine's cache, and behind it in the remote one."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from tfbuild.cache import Cache
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.util.trees import walk

if TYPE_CHECKING:
    from tfbuild.remote_cache.entries import Entries

# These hold only plain files. before-all's prefixes have links, modes and times too.
_SHARED_KINDS = ("requirements", "tests", "wheels")


class Results:
    """What is made or fetched while a remote cache is in use is kept under its `address`.

    So a run that does not name that cache depends on nothing that came from it.
    """

    def __init__(self, cache: Cache, address: str = "", remote: "Entries | None" = None) -> None:
        self.cache = cache
        self.remote = remote
        self._address = address
        self._rejected: set[str] = set()

    def local_key(self, key: str) -> str:
        return digest(key, self._address) if self._address else key

    def find(self, kind: str, key: str) -> Path | None:
        """The entry's folder, if either cache has it intact."""
        folder = self.cache.find(kind, self.local_key(key))
        if self.remote is None or kind not in _SHARED_KINDS:
            return folder
        if folder is None:
            return self._download(self.remote, kind, key)
        if self.remote.server.can("write") and self.remote.listing(f"{kind}/{key}") is None:
            self._upload(kind, key, folder)
        return folder

    def get(self, kind: str, key: str, make: Callable[[Path], object]) -> Path:
        """This machine's entry. If there is none, `make` fills an empty folder."""
        folder = self.cache.get(kind, self.local_key(key), make)
        self._upload(kind, key, folder)
        return folder

    def forget(self, kind: str, key: str) -> None:
        """Removes this machine's entry, and passes over the remote one for the rest of the run."""
        self._rejected.add(f"{kind}/{key}")
        self.cache.forget(kind, self.local_key(key))

    def _download(self, remote: "Entries", kind: str, key: str) -> Path | None:
        name = f"{kind}/{key}"
        files = None if name in self._rejected else remote.listing(name)
        if files is None:
            return None
        with self.cache.scratch() as scratch:
            (scratch / "entry").mkdir()
            if remote.download(files, scratch / "entry") != files:
                return None
            events.emit("detail", "", f"fetched {name} from the remote cache")
            return self.cache.get(kind, self.local_key(key), (scratch / "entry").replace)

    def _upload(self, kind: str, key: str, folder: Path) -> None:
        if self.remote and kind in _SHARED_KINDS and self.remote.server.can("write"):
            names = list(walk(folder))
            # A build may have left a link to this machine's files among its debug symbols.
            if all(_is_plain_file(folder / name) and name.isprintable() for name in names):
                self.remote.upload([f"{kind}/{key}"], folder, names)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
