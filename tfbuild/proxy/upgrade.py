"""Moving pins to what their addresses give now. `--upgrade-package` takes a URL's last part."""

from tfbuild.locks.downloads_lock import DownloadPins, PinnedRepository
from tfbuild.locks.upgrade import Upgrade
from tfbuild.proxy.files import name_of, pin_file
from tfbuild.proxy.repositories import Clone, with_commits
from tfbuild.proxy.upstream import Address, Upstream
from tfbuild.util import events


def without_freed(pins: DownloadPins, upgrade: Upgrade) -> DownloadPins:
    return DownloadPins(
        tuple(pin for pin in pins.files if not upgrade.frees(name_of(pin.url))),
        tuple(pin for pin in pins.repositories if not upgrade.frees(name_of(pin.url))),
    )


def pinned_anew(upstream: Upstream, pins: DownloadPins, upgrade: Upgrade) -> DownloadPins:
    """New pins for the freed ones. A recorded failure stays, as the build has another way."""
    files = []
    repositories = []
    for pin in pins.all():
        if not upgrade.frees(name_of(pin.url)):
            continue
        if pin.secret:
            events.warn(f"only `tfbuild lock --record --upgrade` can upgrade {pin.url}")
        elif isinstance(pin, PinnedRepository):
            commits = [each for ref, each in pin.refs.items() if ref == f"refs/commits/{each}"]
            repositories.append(with_commits(Clone(upstream, Address(pin.url)).pin(), commits))
        elif pin.sha256:
            files.append(pin_file(upstream, Address(pin.url, pin.accept)))
    return DownloadPins(tuple(files), tuple(repositories))
