"""The client's side of a remote step's objects.

The step starts with those that it last used, and each new one comes back at once. So whichever
machine is lost, the next attempt has all but the compiles that were under way.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from tfbuild.cache import Cache, tables
from tfbuild.cluster.listings import Blobs, Damaged, Entry, with_folders
from tfbuild.cluster.shipping import Parcel
from tfbuild.remote_cache.objects import Loan, is_object, move_in, open_object


class UsedObjects:
    """For one step. `cache` is the one that holds its folder of objects."""

    def __init__(self, loan: Loan, cache: Cache) -> None:
        self._loan = loan
        self._cache = cache
        self._lists = [cache.root / "used-objects" / key for key in loan.keys]
        last: list[str] = next(filter(None, map(tables.read, self._lists)), [])
        self._earlier = {*last, *loan.listed}
        self._used: set[str] = set()
        self._held: dict[str, str] = {}  # the hashes of those that this machine is known to have

    def parcel(self, scratch: Path) -> Parcel:
        """Copies in `scratch`, as other steps are adding to the folder."""
        (scratch / "objects").mkdir()
        blobs = Blobs(scratch / "blobs")
        files = []
        for name in self._earlier | self._used:
            with suppress(OSError), open_object(self._loan.folder, name) as file:
                files.append(blobs.add(name, file, scratch))
        self._held |= {entry.name: entry.content for entry in files}
        listing = with_folders(files)
        blobs.unpack(listing, scratch / "objects")
        return Parcel(scratch / "objects", listing)

    def take(self, entries: Sequence[Entry], fetch: Callable[[list[Entry], Path], None]) -> None:
        """`fetch` fills a folder from a listing."""
        if not entries:
            return
        if not all(is_object(entry.name) and entry.kind == "file" for entry in entries):
            raise Damaged("it listed other things than objects")
        new = [entry for entry in entries if self._held.get(entry.name) != entry.content]
        with self._cache.scratch() as staging:
            fetch(with_folders(new), staging)
            move_in((entry.name for entry in new), staging, self._loan.folder, as_used=True)
        self._cache.grew = True
        for entry in entries:
            self._held[entry.name] = entry.content
            self._used.add(entry.name)
            with suppress(OSError), open_object(self._loan.folder, entry.name) as file:
                os.utime(file.fileno())
        self._save(self._earlier | self._used)

    def complete(self) -> None:
        """The step has shown which of the earlier objects are of no more use."""
        self._loan.is_complete = True
        if self._used:
            self._save(self._used)

    def _save(self, names: set[str]) -> None:
        for path in self._lists:
            tables.write(path, sorted(names))
