"""The program that signs uploads. Few machines need it, so it is fetched on first use, by hash."""

import sys
from functools import partial
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.network import Network
from tfbuild.util import events
from tfbuild.util.digests import digest, sha256_of
from tfbuild.wheels.installing import install_wheels

_PINS = Path(__file__).with_name("signer.txt")


def installed_signer(cache: Cache, network: Network) -> Path:
    """A folder with pypi-attestations and all that it imports, for the running Python."""
    key = digest(sha256_of(_PINS), sys.version, sys.implementation.cache_tag)
    return cache.get("environments", key, partial(_install, cache, network))


def _install(cache: Cache, network: Network, folder: Path) -> None:
    with events.activity("attestations", "install"), cache.scratch() as scratch:
        install_wheels(
            ["-r", _PINS, "--python", sys.executable],
            ("--target", folder),
            cache=cache,
            network=network,
            cwd=scratch,
            what="install the program that signs uploads",
        )
