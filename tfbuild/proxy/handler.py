"""The HTTP that the proxy speaks: one request on each connection, in TLS or not."""

import re
import shutil
import socket
import ssl
import string
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tfbuild.cache import Cache
from tfbuild.cache.disk import from_os_error
from tfbuild.client_settings.model import without_login
from tfbuild.errors import Error
from tfbuild.network.guarded import credentials_in
from tfbuild.proxy.authority import Authority
from tfbuild.proxy.record import UNREACHABLE
from tfbuild.proxy.replay import Failed, Replay, Unpinned
from tfbuild.proxy.repositories import ADVERTISEMENT
from tfbuild.proxy.traffic import Traffic
from tfbuild.proxy.upstream import Address

_FETCH = "/git-upload-pack"
_MAX_GIT_REQUEST = 10**7  # bytes
_PATIENCE = 3  # seconds; clients give up after 20 or so without a word
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class Proxy:
    """What the connections of one command share."""

    downloads: Replay
    authority: Authority
    cache: Cache
    traffic: Traffic


def canonical(url: str) -> str:
    """One spelling for an address: no login, no default port, and the host in lower case."""
    found = re.fullmatch(r"(\w+)://([^/?#]*)(.*)", without_login(url), re.DOTALL)
    if not found:
        return url
    scheme = found[1].lower()
    return f"{scheme}://{found[2].lower().removesuffix(_DEFAULT_PORTS.get(scheme, ''))}{found[3]}"


class Handler(BaseHTTPRequestHandler):
    """Making one serves the connection. `origin` is the server that a tunnel stands for."""

    protocol_version = "HTTP/1.1"
    timeout = 3600

    def __init__(self, connection: socket.socket, proxy: Proxy, origin: str = "") -> None:
        self._proxy = proxy
        self._traffic = proxy.traffic
        self._origin = origin
        self._has_answered = False
        super().__init__(connection, ("", 0), None)  # type: ignore[arg-type]

    def handle(self) -> None:
        self.handle_one_request()

    def log_message(self, *_: Any) -> None:
        pass

    def do_CONNECT(self) -> None:
        origin = f"https://{_printable(self.path)}"
        try:
            context = self._proxy.authority.context_for(self.path.rpartition(":")[0].strip("[]"))
        except ValueError:
            return self._decline(canonical(origin), "has no valid host name", "correct it")
        self.send_response_only(200)
        self.end_headers()
        try:
            tunnel = context.wrap_socket(self.connection, server_side=True)
        except ssl.SSLError as error:
            shown = Address(canonical(origin)).shown
            self._traffic.failures[shown] = Error(
                f"a client of {shown} did not take the proxy's certificate: {error.reason}",
                "have it trust the file in SSL_CERT_FILE, or use the `download` setting",
            )
            return None
        with tunnel:
            Handler(tunnel, self._proxy, origin)
        return None

    def do_GET(self) -> None:
        url = self._url()
        if not re.match(r"https?://[^/?#]", url):
            self._decline(url, "is not an http or https address", "use one")
        elif url.endswith(ADVERTISEMENT):
            self._answer(url.removesuffix(ADVERTISEMENT).rstrip("/"), self._send_git)
        else:
            self._answer(url, self._send_file)

    do_HEAD = do_GET

    def do_POST(self) -> None:
        url = self._url()
        if url.endswith(_FETCH) and re.match(r"https?://[^/?#]+/", url):
            self._answer(url.removesuffix(_FETCH).rstrip("/"), self._send_git)
        else:
            self.do_PUT()

    def do_PUT(self) -> None:
        hint = "a step can only download, with GET, HEAD and git's fetch; pass --allow-network"
        self._decline(self._url(), f"was refused a {self.command}", hint)

    do_DELETE = do_PATCH = do_OPTIONS = do_PUT

    def _url(self) -> str:
        return canonical(self._origin + _printable(self.path))

    def _answer(self, url: str, send: Callable[[Address], None]) -> None:
        """Notes what went wrong before the client hears of it, as the command may then end."""
        accept = self.headers.get("Accept", "*/*")
        accept = "" if "*/*" in accept or send == self._send_git else _printable(accept, " ")
        address = Address(url, accept, credentials_in(dict(self.headers)))
        try:
            send(address)
            self._traffic.failures.pop(address.shown, None)  # such as before it sent its login
        except Unpinned:
            self._traffic.unpinned.append(address.shown)
            self._break_off()
        except Failed as failure:
            self._traffic.statuses[address.shown] = failure.status
            if failure.message:
                self._traffic.failures[address.shown] = failure
            self._send_failure(failure.status)
        except (Error, OSError) as error:
            if not self._has_answered:
                self._traffic.errors.append(
                    from_os_error(error) if isinstance(error, OSError) else error
                )
                self._break_off()

    def _send_file(self, address: Address) -> None:
        with self._keeping_client():
            pin, path = self._proxy.downloads.file(address)
        self._traffic.files[address.shown] = pin
        self._send(path, pin.headers)

    def _send_git(self, address: Address) -> None:
        request = self._git_request() if self.command == "POST" else None
        wanted = re.findall(r"want ([0-9a-f]{40})", (request or b"").decode("latin-1"))
        version = 2 if "version=2" in self.headers.get("Git-Protocol", "") else 0
        with self._proxy.cache.scratch() as scratch:
            with self._keeping_client():
                pin, mirror = self._proxy.downloads.repository(address, wanted)
                self._traffic.repositories[address.shown] = pin, mirror
                if request is None and version == 0:
                    (scratch / "answer").write_bytes(b"001e# service=git-upload-pack\n0000")
                mirror.upload_pack(request, version, scratch / "answer")
            kind = "advertisement" if request is None else "result"
            self._send(
                scratch / "answer", {"Content-Type": f"application/x-git-upload-pack-{kind}"}
            )

    def _git_request(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if re.fullmatch(r"[0-9]{1,7}", length):
            body = self.rfile.read(int(length))
            if "gzip" not in self.headers.get("Content-Encoding", ""):
                return body
            with suppress(zlib.error):
                return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(body, _MAX_GIT_REQUEST)
        raise Failed(400, "git's request is too large, or damaged", "clone with --single-branch")

    @contextmanager
    def _keeping_client(self) -> Iterator[None]:
        """No byte is passed on before the hash is checked. Interim answers stop a timeout."""
        done = threading.Event()

        def reassure() -> None:
            with suppress(OSError):
                while not done.wait(_PATIENCE) and self.request_version == "HTTP/1.1":
                    self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")

        thread = threading.Thread(target=reassure, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _send(self, path: Path, headers: Mapping[str, str]) -> None:
        with path.open("rb") as file:
            self._start(200, path.stat().st_size, headers)
            if self.command != "HEAD":
                shutil.copyfileobj(file, self.wfile, 1 << 20)

    def _send_failure(self, status: int) -> None:
        if status == UNREACHABLE:
            self._break_off()
        else:
            # git and wget send a login only when they are asked for one.
            asking = {"WWW-Authenticate": 'Basic realm="download"'} if status == 401 else {}
            self._start(status, 0, asking)

    def _decline(self, url: str, cause: str, hint: str) -> None:
        shown = Address(url).shown
        self._traffic.failures[shown] = Error(f"{shown} {cause}", hint)
        self._break_off()

    def _break_off(self) -> None:
        """Fails as a missing network would, so that no client takes an error page for the file.

        To requests and httpx that is a closed connection. urllib needs a status, on which wget and
        Bazel stop retrying, and plain curl needs a body that ends early.
        """
        if not self.headers.get("User-Agent", "").startswith("python-"):
            self._start(403, 1, {}, "Refused by tfbuild")

    def _start(
        self, status: int, length: int, headers: Mapping[str, str], reason: str | None = None
    ) -> None:
        self._has_answered = True
        self.send_response_only(status, reason)
        for name, value in {**headers, "Content-Length": length, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()


def _printable(text: str, also: str = "") -> str:
    return quote(text, safe=string.punctuation + also, encoding="latin-1")
