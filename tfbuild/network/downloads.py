"""Downloading files into the cache, and reading pages."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from rich import filesize

from tfbuild.cache import Cache
from tfbuild.client_settings.model import Connection
from tfbuild.errors import Error
from tfbuild.files import writing_to
from tfbuild.network import http
from tfbuild.network.http import NotFound
from tfbuild.network.retries import BAD_PAGE_HINT, retrying
from tfbuild.util import events
from tfbuild.util.digests import sha256_of
from tfbuild.util.redaction import redact

if TYPE_CHECKING:
    from requests import Response

MAX_PAGE_BYTES = 200 * 10**6
PLAIN = Connection()  # only the standard variables count
# A proxy's old copy of a page would hide a new release.
FRESH = {"Cache-Control": "max-age=0"}
UNENCODED = {"Accept-Encoding": "identity"}


@dataclass(frozen=True)
class Network:
    """How this machine reaches packages. None of it can change a wheel."""

    offline: bool = False
    index_url: str = ""
    channel_mirror: str = ""
    debian_mirror: str = ""


@dataclass(frozen=True)
class Page:
    """A server's whole answer."""

    url: str  # after redirects
    content_type: str
    body: bytes


class OtherBytes(Error):
    """A file does not have its pinned hash."""


def offline_error(missing: str) -> Error:
    return Error(f"not in the cache: {missing}", "run once without --offline")


def local_path(url: str) -> Path | None:
    """The path of a file: URL."""
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2] or "download"


def fetch(
    url: str,
    sha256: str,
    cache: Cache,
    network: Network,
    *,
    vanished: str,
    connection: Connection = PLAIN,
    name: str = "",
) -> Path:
    """The file with this hash, downloaded unless the cache has it.

    `name` is for one of many small files, whose download the caller reports.
    """

    def make(folder: Path) -> None:
        if name:
            found = download(url, folder / name, vanished, connection)
        else:
            found = _download_into(folder, url, network, vanished, connection)
        if found != sha256:
            raise OtherBytes(
                f"{name or file_name(url)} has sha256 {found}, not the pinned {sha256}",
                "the file or the mirror has changed; correct the pin only if you trust it",
            )

    return stored_file(sha256, cache, make)


def stored_file(sha256: str, cache: Cache, make: Callable[[Path], object]) -> Path:
    """The cache's file with this hash. If it lacks a sound one, `make` puts it in a folder."""
    path = next(cache.get("downloads", sha256, make).iterdir())
    if sha256_of(path) != sha256:
        cache.forget("downloads", sha256)
        path = next(cache.get("downloads", sha256, make).iterdir())
    return path


def fetch_unpinned(
    url: str, cache: Cache, network: Network, connection: Connection, md5: str = ""
) -> str:
    """Downloads a file whose sha256 is not known yet into the cache, and returns that."""
    with cache.scratch() as scratch:
        sha256 = _download_into(scratch, url, network, "check the URL", connection)
        path = scratch / file_name(url)
        if md5 and _md5_of(path) != md5.lower():
            message = f"{path.name} does not have the md5 that its server lists"
            raise Error(message, "the file or the list is damaged; tell whoever runs the server")
        cache.get("downloads", sha256, lambda folder: path.rename(folder / path.name))
    return sha256


def _md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _download_into(
    folder: Path, url: str, network: Network, vanished: str, connection: Connection
) -> str:
    name = file_name(url)
    if network.offline and not local_path(url):
        raise offline_error(name)
    with events.activity(name, "download"):
        return download(url, folder / name, vanished, connection)


def download(url: str, path: Path, vanished: str, connection: Connection = PLAIN) -> str:
    """Returns the file's sha256."""
    if source := local_path(url):
        if not source.is_file():
            raise NotFound(f"{url} does not exist", vanished)
        return sha256_of(Path(shutil.copyfile(source, path)))

    def attempt() -> str:
        with http.get(url, connection, FRESH | UNENCODED) as response:
            return save(response, path, connection)

    try:
        return retrying(attempt, f"download {url}")
    except NotFound as error:
        raise NotFound(error.message, vanished) from None


def save(response: "Response", path: Path, connection: Connection) -> str:
    """Writes the body as it was sent, and returns its sha256."""
    hasher = hashlib.sha256()
    reported = 0
    with writing_to(path), path.open("wb") as file:
        for block in http.blocks(response, connection, decode=False):
            file.write(block)
            hasher.update(block)
            if file.tell() - reported >= 1 << 20:
                reported = file.tell()
                events.emit("progress", path.name, f"download {filesize.decimal(reported)}")
        events.received(file.tell())
    return hasher.hexdigest()


def read_page(url: str, accept: str, connection: Connection) -> Page | None:
    """The page, in one of the `accept` types; None if there is none."""

    def attempt() -> Page:
        body = bytearray()
        with http.get(url, connection, FRESH | {"Accept": accept}) as response:
            for block in http.blocks(response, connection, decode=True):
                body += block
                if len(body) > MAX_PAGE_BYTES:
                    limit = filesize.decimal(MAX_PAGE_BYTES)
                    raise Error(f"{redact(url)} is over the limit of {limit}", BAD_PAGE_HINT)
        events.received(len(body))
        content_type = response.headers.get("Content-Type", "text/html")
        return Page(response.url, content_type.partition(";")[0].strip().lower(), bytes(body))

    try:
        return retrying(attempt, f"read {url}")
    except NotFound:
        return None


def wait_until_served(url: str, connection: Connection) -> None:
    """For a client that does not heed Retry-After itself."""

    def attempt() -> None:
        with http.get(url, connection, {}):
            pass

    retrying(attempt, f"read {url}")
