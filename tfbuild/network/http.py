"""One request, with the proxy, certificates and login that this machine has for the server."""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING
from urllib.parse import urlsplit

from tfbuild.client_settings.model import Connection, without_login
from tfbuild.errors import Error
from tfbuild.network import logins, retries
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.logins import Login
from tfbuild.network.retries import Stalled, TransientError
from tfbuild.util import process
from tfbuild.util.redaction import redact, register_server

if TYPE_CHECKING:
    from requests import PreparedRequest, Response, Session

    _Authorize = Callable[[PreparedRequest], PreparedRequest]

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_SLOWEST = 100  # bytes a second


class NotFound(Error):
    """The server has no such file."""


class Refused(Error):
    """The server answered with an error that trying again would not mend."""

    def __init__(self, message: str, hint: str, status: int) -> None:
        super().__init__(message, hint)
        self.status = status


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: IO[bytes] | None = None


def proxy_variables(connection: Connection | None = None) -> dict[str, str]:
    """The host's, with the connection's own proxies in their place."""
    found = {name: value for name, value in os.environ.items() if name.upper() in _PROXY_VARIABLES}
    if connection:
        own = {f"{scheme}_proxy": url for scheme, url in connection.proxies.items()}
        if connection.no_proxy:
            own["no_proxy"] = _no_proxy(connection)
        found |= own | {name.upper(): value for name, value in own.items()}
    for url in found.values():
        register_server(url)
    return found


def _no_proxy(connection: Connection) -> str:
    lists = (connection.no_proxy, os.environ.get("no_proxy") or os.environ.get("NO_PROXY"))
    return ",".join(filter(None, lists))


@contextmanager
def get(url: str, connection: Connection, headers: Mapping[str, str]) -> Iterator["Response"]:
    """One GET, on a connection of its own; see `send`."""
    from requests import Session

    with (
        Session() as session,
        send(session, HttpRequest("GET", url, headers), connection) as response,
    ):
        yield response


@contextmanager
def send(session: "Session", request: HttpRequest, connection: Connection) -> Iterator["Response"]:
    """A successful answer, whose body is still to be read. Raises TransientError or Error."""
    import requests
    from urllib3.exceptions import HTTPError

    url = request.url
    try:
        login = logins.login_for(url)
        response = _send_once(session, request, connection, login)
        if response.status_code in (401, 403):
            stored = logins.ask_stores(url, connection)
            if stored and stored != login:
                response.close()
                response = _send_once(session, request, connection, stored)
        with response:
            # Only 307 and 308 keep the body.
            if request.body and any(each.status_code < 307 for each in response.history):
                response = response.history[0]
            require_success(url, response)
            yield response
    except (requests.RequestException, HTTPError) as error:
        raise explained(url, error, connection) from None


def _send_once(
    session: "Session", request: HttpRequest, connection: Connection, login: Login | None
) -> "Response":
    from urllib3.exceptions import InsecureRequestWarning

    url = request.url
    if request.body:
        request.body.seek(0)
    for path in connection.client_certificate:
        if not os.path.isfile(path):
            raise Error(f"the client certificate {path} does not exist", "correct that setting")
    is_insecure = _is_insecure(url, connection)
    if is_insecure:
        warnings.simplefilter("ignore", InsecureRequestWarning)
    files = connection.client_certificate
    return session.request(
        request.method,
        without_login(url),
        headers=request.headers,
        data=request.body,
        stream=True,
        timeout=connection.timeout,
        auth=_authorization(connection, login),
        proxies=_proxies(url, connection),
        verify=False if is_insecure else ca_bundle(),
        cert=(files[0], files[-1]) if files else None,
    )


def _authorization(connection: Connection, login: Login | None) -> "_Authorize | None":
    from requests.auth import HTTPBasicAuth

    def add_token(request: "PreparedRequest") -> "PreparedRequest":
        request.headers["Authorization"] = connection.token
        return request

    if connection.token:
        return add_token
    # As text, requests would send them in Latin-1.
    return HTTPBasicAuth(login.user.encode(), login.password.encode()) if login else None


def _proxies(url: str, connection: Connection) -> dict[str, str]:
    from requests.utils import should_bypass_proxies

    proxy_variables(connection)  # registers their passwords
    no_proxy = _no_proxy(connection)
    if no_proxy and should_bypass_proxies(url, no_proxy):
        return {"no_proxy": no_proxy}
    return dict(connection.proxies)


def _is_insecure(url: str, connection: Connection) -> bool:
    parts = urlsplit(without_login(url))
    hosts = {host.rpartition("://")[2].rstrip("/").lower() for host in connection.insecure_hosts}
    return bool(hosts & {"*", parts.hostname, parts.netloc.lower()})


def require_success(url: str, response: "Response") -> None:
    status = response.status_code
    if status in retries.RETRIED_STATUSES:
        raise TransientError(f"HTTP {status}", retries.SERVER_HINT, _retry_after(response))
    if response.ok and not response.is_redirect:
        return
    message = f"{redact(url)}: HTTP {status}"
    if status in (404, 410):
        raise NotFound(message, "check the URL")
    hints = {401: retries.LOGIN_HINT, 403: retries.LOGIN_HINT, 407: retries.PROXY_LOGIN_HINT}
    raise Refused(message, hints.get(status, retries.SERVER_HINT if status >= 500 else ""), status)


def _retry_after(response: "Response") -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    try:
        return Retry().get_retry_after(response.raw) or 0
    except (InvalidHeader, ValueError, OverflowError):
        return 0


def explained(url: str, error: Exception, connection: Connection) -> Exception:
    """A failure of requests, as a TransientError or an Error."""
    from requests import Timeout
    from urllib3.exceptions import ReadTimeoutError

    if isinstance(error, Timeout | ReadTimeoutError):
        return Stalled(f"timed out after {connection.timeout:g} s without an answer")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        return Error(redact(f"cannot reach {url}: {error}"), retries.CERTIFICATE_HINT)
    if isinstance(error, ValueError):
        return Error(redact(f"{url} is not a valid address: {error}"), "correct it")
    return TransientError(str(error))


def blocks(response: "Response", connection: Connection, *, decode: bool) -> Iterator[bytes]:
    """The body, as it arrives. A server that only trickles counts as one that has stalled."""
    since = time.monotonic()
    received = 0
    while block := response.raw.read1(1 << 20, decode_content=decode):
        process.check_cancelled()
        yield block
        received += len(block)
        elapsed = time.monotonic() - since
        if elapsed > connection.timeout:
            if received < _SLOWEST * elapsed:
                raise Stalled(f"timed out, as only {received} bytes came in {elapsed:.0f} s")
            since = time.monotonic()
            received = 0
