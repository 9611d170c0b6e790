"""Pinning a file, and getting a pinned one. They share the store of the `download` setting."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from tfbuild.locks.downloads_lock import PinnedFile
from tfbuild.network.downloads import PLAIN, OtherBytes, file_name, save, stored_file
from tfbuild.network.http import NotFound
from tfbuild.proxy.upstream import Address, Upstream
from tfbuild.util import events

if TYPE_CHECKING:
    from requests import Response

_HEADERS = ("Content-Type", "Content-Disposition", "Content-Encoding")
_UPGRADE = "`tfbuild lock --upgrade` pins the new one"


def pin_file(upstream: Upstream, address: Address) -> PinnedFile:
    """Downloads what the address gives now into the cache."""
    with upstream.cache.scratch() as scratch:
        path = scratch / name_of(address.shown)
        pin = _download(upstream, address, path)
        upstream.cache.get("downloads", pin.sha256, lambda to: path.rename(to / path.name))
    return pin


def fetch_file(upstream: Upstream, address: Address, sha256: str) -> Path:
    """From the cache, or else from its server."""

    def make(folder: Path) -> None:
        try:
            found = _download(upstream, address, folder / name_of(address.shown)).sha256
        except NotFound as error:
            hint = "have the build use another address, and run `tfbuild lock --record`"
            raise NotFound(error.message, hint) from None
        if found != sha256:
            raise OtherBytes(
                f"{address.shown} has sha256 {found}, not the pinned {sha256}",
                f"the file has changed on its server; if you trust it, {_UPGRADE}",
            )

    return stored_file(sha256, upstream.cache, make)


def name_of(url: str) -> str:
    """The last part of the address, as a file's name."""
    return re.sub(r"[^\w.+-]", "_", file_name(url), flags=re.ASCII)[-200:].lstrip(".") or "download"


def _download(upstream: Upstream, address: Address, path: Path) -> PinnedFile:
    def read(response: "Response") -> PinnedFile:
        sent = (name for name in _HEADERS if name in response.headers)
        headers = {name: re.sub(r"[^ -~]", "_", response.headers[name]) for name in sent}
        sha256 = save(response, path, PLAIN)
        return PinnedFile(address.shown, sha256, 0, address.secret, address.accept, headers)

    with events.activity(path.name, "download"):
        return upstream.get(address, read)
