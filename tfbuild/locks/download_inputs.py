"""What most likely decides a build's addresses, so that `lock --check` seldom has to build."""

import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import urlsplit

from tfbuild.locks.downloads_lock import DownloadPins
from tfbuild.locks.folder import LockFolder
from tfbuild.plan import Target
from tfbuild.project.snapshot import Snapshot
from tfbuild.util.digests import digest
from tfbuild.util.redaction import redact
from tfbuild.util.serialize import map_strings

_PROSE = (".md", ".rst")


def inputs_of(
    targets: Sequence[Target],
    pins: DownloadPins,
    snapshot_of: Callable[[Target], Snapshot],
    locks: LockFolder,
) -> dict[str, str]:
    """By target id, a digest of its settings and of the files that name a host of the pins."""
    hosts = {os.fsencode(urlsplit(pin.url).hostname or "") for pin in pins.all()} or {b"://"}
    snapshots = set(map(snapshot_of, targets))
    files = {
        snapshot: snapshot.digest_of(_naming(hosts, snapshot, locks)) for snapshot in snapshots
    }
    inputs = {}
    for target in targets:
        settings = map_strings(redact, target.settings.show("build", "test"))
        del settings["older-tag"]  # it acts on the finished wheel
        inputs[target.id] = digest(settings, files[snapshot_of(target)])[:8]
    return inputs


def _naming(hosts: set[bytes], snapshot: Snapshot, locks: LockFolder) -> Iterator[str]:
    for name in snapshot.files:
        path = snapshot.top / name
        if name.endswith(_PROSE) or locks.is_lock(path) or path.is_symlink():
            continue
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
                if any(text.find(host) >= 0 for host in hosts):
                    yield name
