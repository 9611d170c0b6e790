"""Fetching pinned files from Debian's archive."""

from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.client_settings.model import as_url
from tfbuild.errors import Error
from tfbuild.network import Network, fetch, logins
from tfbuild.toolchain.packages import Package

_ARCHIVE = "https://deb.debian.org/debian"
_SNAPSHOTS = "https://snapshot.debian.org/file"
_VANISHED = "set debian-mirror to a mirror that has it, or run `tfbuild lock --upgrade`"
# The archive drops a file once it has a newer one. The snapshots keep it, under its SHA-1.
# Users' locks name these files, so none may leave this table.
SNAPSHOT_NAMES = {
    "gcc-14_14.2.0.orig.tar.gz": "40f4fae7a993865facd67321c28b95ef19aa7ab1",
    "libtalloc-dev_2.4.0-f2_amd64.deb": "fa43295bce789744dd560f2feddb6455b0750735",
    "libtalloc-dev_2.4.0-f2_arm64.deb": "b8fd8395253237f42fb420611fdf08db4223a148",
    "musl-dev_1.2.5-3.1~deb13u1_amd64.deb": "f18c391f35feb8fc584b6ab741b13dbea6d73f1b",
    "musl-dev_1.2.5-3.1~deb13u1_arm64.deb": "e0c0f9fdda5053d869b1fd8ba27f7f926a79499e",
    "musl_1.2.5-3.1~deb13u1_amd64.deb": "d69cb80320535f4bcf59a1e7595c95ef0ce5ef99",
    "musl_1.2.5-3.1~deb13u1_arm64.deb": "24f09fea241708663978f69254151dc58a33696a",
    "proot_5.4.0.orig.tar.gz": "1128143c8bfc73a0c00ba14702b28620effbb94c",
}


def fetch_from_debian(package: Package, cache: Cache, network: Network) -> Path:
    """The package's file in the cache. If every address fails, the first tells why."""
    errors = []
    for url in addresses(package, network):
        try:
            return fetch(url, package.sha256, cache, network, vanished=_VANISHED)
        except Error as error:
            errors.append(error)
    raise errors[0]


def addresses(package: Package, network: Network) -> list[str]:
    """With a mirror, no other host is asked."""
    in_pool = f"pool/main/{package.subdir[0]}/{package.subdir}/{package.file}"
    if network.debian_mirror:
        mirror = as_url(network.debian_mirror, Path()).rstrip("/") + "/"
        return [logins.remember(mirror) + in_pool]
    urls = [f"{_ARCHIVE}/{in_pool}"]
    if package.file in SNAPSHOT_NAMES:
        urls.append(f"{_SNAPSHOTS}/{SNAPSHOT_NAMES[package.file]}/{package.file}")
    return urls
