"""Downloads, and where mirrors, proxies and CA bundles are set."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import unquote, urlsplit

from tfbuild import events, process
from tfbuild.cache import Cache
from tfbuild.digests import sha256_of
from tfbuild.errors import Error
from tfbuild.files import writing_to
from tfbuild.redaction import redact, register_server
from tfbuild.sizes import format_size

if TYPE_CHECKING:
    from requests import Response

T = TypeVar("T")
_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_ATTEMPTS = 4
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)
UNREACHABLE_HINT = "check the network, the mirror settings, HTTPS_PROXY and SSL_CERT_FILE"
LOGIN_HINT = "the server refuses access; check the URL and the credentials"


@dataclass(frozen=True)
class Network:
    """How this machine reaches packages. None of it can change a wheel."""

    offline: bool = False
    index_url: str = ""
    channel_mirror: str = ""


class TransientError(Exception):
    """A failure that may be gone at the next attempt."""


def ca_bundle() -> str | None:
    """The file of certificates that the user's variables name, if any."""
    paths = (os.environ.get(name, "") for name in (*_CA_VARIABLES, "CONDA_SSL_VERIFY"))
    return next((path for path in paths if os.path.isfile(path)), None)


def proxy_variables() -> dict[str, str]:
    found = {name: value for name, value in os.environ.items() if name.upper() in _PROXY_VARIABLES}
    for url in found.values():
        register_server(url)
    return found


def offline_error(missing: str) -> Error:
    return Error(f"not in the cache: {missing}", "run once without --offline")


def fetch(url: str, sha256: str, cache: Cache, network: Network, *, vanished: str) -> Path:
    """The file with this hash, downloaded unless the cache has it."""
    name = unquote(urlsplit(url).path).rpartition("/")[2] or "download"

    def make(folder: Path) -> None:
        if network.offline and not url.startswith("file:"):
            raise offline_error(name)
        with events.activity(name, "download"):
            found = download(url, folder / name, vanished)
        if found != sha256:
            raise Error(
                f"{name} has sha256 {found}, not the pinned {sha256}",
                "the file or the mirror has changed; correct the pin only if you trust it",
            )

    path = next(cache.get("downloads", sha256, make).iterdir())
    if sha256_of(path) != sha256:
        cache.forget("downloads", sha256)
        path = next(cache.get("downloads", sha256, make).iterdir())
    return path


def download(url: str, path: Path, vanished: str) -> str:
    """Returns the file's sha256."""
    if url.startswith("file:"):
        source = Path(unquote(urlsplit(url).path))
        if not source.is_file():
            raise Error(f"{url} does not exist", vanished)
        return sha256_of(Path(shutil.copyfile(source, path)))

    def attempt() -> str:
        hasher = hashlib.sha256()
        with writing_to(path), path.open("wb") as file, _get(url) as response:
            if not response.ok:
                raise _refusal(url, response.status_code, vanished)
            for block in response.raw.stream(1 << 20, decode_content=False):
                process.check_cancelled()
                file.write(block)
                hasher.update(block)
                events.emit("progress", path.name, f"download {format_size(file.tell())}")
        return hasher.hexdigest()

    return retrying(attempt, f"download {url}")


def read_page(url: str, accept: str) -> "Response | None":
    """The server's whole answer, in one of the `accept` types; None if there is no such page."""

    def attempt() -> "Response | None":
        with _get(url, accept, stream=False) as response:
            if response.status_code == 404:
                return None
            if not response.ok:
                raise _refusal(url, response.status_code, "check the URL")
            return response

    return retrying(attempt, f"read {url}")


def _refusal(url: str, status: int, vanished: str) -> Error:
    hints = {401: LOGIN_HINT, 403: LOGIN_HINT, 404: vanished, 410: vanished}
    return Error(f"{redact(url)}: HTTP {status}", hints.get(status, ""))


def retrying(attempt: Callable[[], T], what: str) -> T:
    """Calls `attempt` again after each TransientError, a few times and with growing pauses."""
    for number in range(_ATTEMPTS):
        if number > 0:
            time.sleep(0.25 * 2**number)
        try:
            return attempt()
        except TransientError as error:
            reason = str(error)
    raise Error(redact(f"cannot {what}: {reason}"), UNREACHABLE_HINT)


@contextmanager
def _get(url: str, accept: str = "*/*", *, stream: bool = True) -> Iterator["Response"]:
    import requests
    from urllib3.exceptions import HTTPError

    headers = {
        "Accept": accept,
        "Accept-Encoding": "identity",
        "Cache-Control": "max-age=0",
    }
    try:
        with requests.get(
            url, stream=stream, timeout=60, verify=ca_bundle() or True, headers=headers
        ) as response:
            if response.status_code in RETRIED_STATUSES:
                raise TransientError(f"HTTP {response.status_code}")
            yield response
    except (requests.RequestException, HTTPError) as error:
        raise TransientError(str(error)) from None
