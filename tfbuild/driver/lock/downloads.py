"""Recording, upgrading and checking `downloads.lock`, along with the other locks."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tfbuild.driver.lock.update import Updater
from tfbuild.driver.manifest import FOLDER, Manifest
from tfbuild.driver.matrix import Matrix
from tfbuild.driver.request import Request
from tfbuild.driver.run import Run
from tfbuild.errors import Error, UsageError
from tfbuild.files import user_path, write_atomically
from tfbuild.locks import downloads_lock
from tfbuild.locks.download_inputs import inputs_of
from tfbuild.locks.downloads_lock import NAME, DownloadsLock
from tfbuild.locks.lock_diff import Move, download_moves
from tfbuild.locks.upgrade import Upgrade
from tfbuild.plan import Target
from tfbuild.proxy.record import Recorder
from tfbuild.proxy.replay import Replay
from tfbuild.proxy.upgrade import pinned_anew, without_freed
from tfbuild.proxy.upstream import upstream_for
from tfbuild.util import events
from tfbuild.util.trees import remove


class TrialFailed(Error):
    """A build or its tests failed. Its logs are in `output`."""

    def __init__(self, message: str, hint: str, manifest: Manifest, output: Path) -> None:
        super().__init__(message, hint)
        self.manifest = manifest
        self.output = output


def update(request: Request, upgrade: Upgrade, whole: bool) -> list[Move]:
    """`tfbuild lock`, which runs no build, and so finds no new address."""
    targets = request.targets()
    old = request.locks.downloads
    upstream = upstream_for(request.settings, request.cache)
    newer = pinned_anew(upstream, old.pins, upgrade)
    pins = old.pins.updated(newer)
    updater = Updater(request.locks, request.settings, request.cache, upgrade)
    moves = updater.update(targets, whole=whole, downloads=Replay(upstream, pins))
    if newer.all():
        _write(request, DownloadsLock(pins, old.recorded))
    return [*moves, *sorted(download_moves(old.pins, pins))]


def record(request: Request, upgrade: Upgrade, whole: bool) -> list[Move]:
    """`tfbuild lock --record`. With `whole`, the pins that nothing asked for are dropped."""
    targets = request.targets()
    old = request.locks.downloads
    _require_recordable(request, targets)
    upstream = upstream_for(request.settings, request.cache)
    recorder = Recorder(upstream, without_freed(old.pins, upgrade))
    updater = Updater(request.locks, request.settings, request.cache, upgrade)
    moves = updater.update(targets, whole=whole, downloads=recorder)
    request = replace(request)  # it reads the new locks
    targets = request.targets()
    with request.start(targets, recorder) as run:
        _try(request, run, targets, f"{NAME} is as it was", "mend the failure, and record again")
        is_whole = whole and not any(target.settings.no_test for target in targets)
        base = DownloadsLock() if is_whole else old
        pins = base.pins.updated(recorder.used())
        snapshot_of = partial(run.snapshots.of, request.project)
        recorded = base.recorded | inputs_of(targets, pins, snapshot_of, request.locks)
    _write(request, DownloadsLock(pins, recorded))
    return [*moves, *sorted(download_moves(old.pins, pins))]


def _require_recordable(request: Request, targets: Sequence[Target]) -> None:
    if request.settings.offline:
        raise UsageError("--record needs the network", "drop --offline")
    if any(target.settings.allow_network for target in targets):
        hint = "drop that setting, or pass --no-allow-network"
        raise UsageError("with allow-network, downloads do not pass through tfbuild", hint)


def check(request: Request, targets: Sequence[Target]) -> None:
    """Only a build can tell what it downloads. It runs if what names the addresses has changed."""
    lock = request.locks.downloads
    if not lock.recorded:
        return
    replay = Replay(upstream_for(request.settings, request.cache), lock.pins, is_strict=True)
    with request.start(targets, replay) as run:
        now = inputs_of(
            targets, lock.pins, partial(run.snapshots.of, request.project), request.locks
        )
        if changed := [
            target for target in targets if lock.recorded.get(target.id) != now[target.id]
        ]:
            events.note(f"{NAME} was recorded from other inputs; building with it")
            hint = "mend any other failure, and run `tfbuild lock --record`"
            _try(request, run, changed, f"{NAME} may be stale: the build fails with it", hint)


def _try(request: Request, run: Run, targets: Sequence[Target], message: str, hint: str) -> None:
    """Builds and tests. The wheels are not kept, and the user's last ones stay."""
    output = run.machine.cache.folder()
    jobs = [request.job(run, target, output) for target in targets]
    manifest = Matrix(run, request.project, jobs).run()
    kept = user_path(request.settings.output_dir) / FOLDER / "lock"
    remove(kept)
    if any(result.failure for result in manifest.targets):
        shutil.copytree(output / FOLDER, kept / FOLDER)
        raise TrialFailed(message, hint, manifest, kept)


def _write(request: Request, lock: DownloadsLock) -> None:
    write_atomically(request.locks.downloads_path, downloads_lock.render(lock))
