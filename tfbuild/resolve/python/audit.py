"""Whether the pins that a lock keeps are still what their indexes say."""

from collections.abc import Iterator

from tfbuild.errors import Error
from tfbuild.locks.pin import Pin
from tfbuild.resolve.python.listings import Listings
from tfbuild.uv.failures import yanked_warning


def audit(pin: Pin, listings: Listings) -> Iterator[str]:
    """A warning if the release has been yanked, and one if it has other bytes than are pinned."""
    if pin.url:
        return
    try:
        release = listings.of(pin)
        sdists = [file for file in release if file.name == pin.source]
        in_use = sdists if pin.source else listings.wheels_in_use(release)
        now = {f"sha256:{listings.sha256_of(file)}": file.name for file in in_use}
    except Error as error:
        yield f"cannot check the pinned {pin.requirement}: {error.message}"
        return
    if in_use and all(file.yanked is not None for file in in_use):
        yield yanked_warning(pin.requirement, in_use[0].yanked or "")
    pinned = {each for each in pin.hashes if each.startswith("sha256:")}
    gone = pinned - now.keys() - {f"sha256:{file.sha256}" for file in release}
    if gone and (replaced := sorted(now[each] for each in now.keys() - pinned)):
        yield (
            f"{pin.requirement} has other bytes than are locked: the hash of {replaced[0]} is new. "
            f"The lock keeps the old hashes; `tfbuild lock --upgrade-package {pin.name}` takes "
            "the new ones, if you trust them"
        )
