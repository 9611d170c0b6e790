"""A channel's list of packages, as a local file for the solver.

tfbuild fetches it, as rattler's own client knows no SOCKS proxy or client certificate.
"""

import shutil
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.files import replacing, write_atomically
from tfbuild.network import http, offline_error
from tfbuild.network.downloads import FRESH, UNENCODED, local_path, save
from tfbuild.network.http import NotFound, Refused
from tfbuild.network.retries import BAD_PAGE_HINT, retrying
from tfbuild.toolchain.channel import Channel
from tfbuild.util.digests import digest
from tfbuild.util.once import Once
from tfbuild.util.redaction import redact
from tfbuild.util.zstd import zstd

_once = Once()


def repodata(channel: Channel, mirror: str, subdir: str) -> Path | None:
    """Fetched once in a run, and only if it has changed. None if the mirror has no such subdir."""
    url = f"{mirror}{subdir}/repodata.json"
    if path := local_path(url):
        return path if path.is_file() else None
    if channel.network.offline:
        raise offline_error(f"the list of packages for {subdir}")
    path = channel.cache.root / "repodata" / f"{digest(url)}.json"

    def update() -> Path | None:
        with channel.cache.lock(f"repodata-{path.stem}"):
            is_there = _update(channel, f"{url}.zst", path) or _update(channel, url, path)
        return path if is_there else None

    return _once((channel.cache.run_folder, url), update)


def _update(channel: Channel, url: str, path: Path) -> bool:
    """False if the server has no such file."""
    tag_file = path.with_suffix(".etag")
    headers = FRESH | UNENCODED
    if path.is_file() and tag_file.is_file():
        headers["If-None-Match"] = tag_file.read_text("latin-1")

    def attempt() -> None:
        with http.get(url, channel.connection, headers) as response:
            if response.status_code == 304:
                return
            tag_file.unlink(missing_ok=True)
            with channel.cache.scratch() as scratch, replacing(path) as temporary:
                received = scratch / url.rpartition("/")[2]
                save(response, received, channel.connection)
                _unpack(received, temporary, url)
            if tag := response.headers.get("ETag"):
                write_atomically(tag_file, tag.encode("latin-1"))

    try:
        retrying(attempt, f"download {url}")
    except (NotFound, Refused) as error:
        # A bucket answers 403 for a file that it lacks. A true refusal comes again.
        if isinstance(error, Refused) and not url.endswith(".zst"):
            raise
        return False
    return True


def _unpack(received: Path, destination: Path, url: str) -> None:
    if received.suffix != ".zst":
        shutil.move(received, destination)
        return
    try:
        with zstd.open(received) as source, destination.open("wb") as file:
            shutil.copyfileobj(source, file)
    except (zstd.ZstdError, EOFError) as error:
        raise bad_list(url, error) from None


def bad_list(url: str, reason: object) -> Error:
    return Error(
        redact(f"{url} is not a conda channel's list of packages: {reason}"), BAD_PAGE_HINT
    )
