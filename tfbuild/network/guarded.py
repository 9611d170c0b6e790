"""A GET for an address that a project's code chose. It goes to no place that is the host's own."""

import ipaddress
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy
from urllib3.exceptions import HTTPError

from tfbuild.client_settings.model import without_login
from tfbuild.errors import Error
from tfbuild.network import http, logins
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.downloads import PLAIN
from tfbuild.network.retries import TransientError
from tfbuild.util.redaction import redact

_MAX_REDIRECTS = 20
_FORBIDDEN = {
    "the host's own": ("127.0.0.1/32", "0.0.0.0/8", "::/127"),
    "link-local": ("169.254.0.0/16", "fe80::/10"),
    "multicast": ("224.0.0.0/4", "ff00::/8"),
    "a cloud's metadata service": (
        *("100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32"),
        *("fd00:ec2::/32", "fd20:ce::254/128"),
    ),
}
_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")
_CREDENTIALS = ("authorization", "private-token", "job-token", "x-api-key")
_FORBIDDEN_HINT = "serve the file from another address, or pin it with the `download` setting"


class Forbidden(Error):
    """The address is one that a project's code may not reach."""


def why_forbidden(address: str) -> str:
    """What kind of IP address this is, if it is off limits; else empty."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address) and (ip.ipv4_mapped or ip in _NAT64):
        ip = ipaddress.IPv4Address(ip.packed[-4:])
    for kind, networks in _FORBIDDEN.items():
        if any(ip in ipaddress.ip_network(network) for network in networks):
            return kind
    return ""


def allowed_addresses(url: str) -> list[str]:
    """The server's IP addresses. There are none if only the host's proxy can look it up."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Forbidden(f"{redact(url)} is not an http or https address", _FORBIDDEN_HINT)
    try:
        found = socket.getaddrinfo(parts.hostname, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        if _proxy_for(url):
            return []
        raise TransientError(f"cannot look up {parts.hostname}: {error}") from None
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    for address in addresses:
        if kind := why_forbidden(address):
            raise Forbidden(f"{redact(url)} leads to {address}, which is {kind}", _FORBIDDEN_HINT)
    return addresses


def credentials_in(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() in _CREDENTIALS}


@contextmanager
def get(
    url: str, headers: Mapping[str, str], login_hosts: Sequence[str]
) -> Iterator[requests.Response]:
    """As `http.get`. Each redirect is checked, and only `login_hosts` get this machine's logins."""
    try:
        with _follow(url, headers, login_hosts) as response:
            http.require_success(url, response)
            yield response
    except (requests.RequestException, HTTPError, ValueError) as error:
        raise http.explained(url, error, PLAIN) from None


def _follow(url: str, headers: Mapping[str, str], login_hosts: Sequence[str]) -> requests.Response:
    current = url
    for _ in range(_MAX_REDIRECTS):
        response = _send(current, headers, login_hosts)
        if not response.is_redirect:
            return response
        response.close()
        following = urljoin(current, response.headers["Location"])
        if urlsplit(current)[:2] != urlsplit(following)[:2]:
            headers = {name: headers[name] for name in headers.keys() - credentials_in(headers)}
        current = following
    raise Error(f"{redact(url)} redirects over {_MAX_REDIRECTS} times", "check the URL")


def _send(url: str, headers: Mapping[str, str], login_hosts: Sequence[str]) -> requests.Response:
    """Without a session, which would add .netrc's logins."""
    request = requests.Request("GET", url, headers=dict(headers)).prepare()
    url = str(request.url)  # as it will be sent
    addresses = allowed_addresses(url)
    wants_login = urlsplit(url).hostname in login_hosts and not credentials_in(headers)
    if wants_login and (login := logins.login_for(url) or logins.ask_stores(url, PLAIN)):
        request.prepare_auth((login.user.encode(), login.password.encode()))
    options: dict[str, Any] = {"stream": True, "timeout": PLAIN.timeout, "verify": ca_bundle()}
    if _proxy_for(url):
        http.proxy_variables()  # registers its password
        return HTTPAdapter().send(request, proxies=get_environ_proxies(url), **options)
    request.headers["Host"] = urlsplit(without_login(url)).netloc
    for address in addresses[:-1]:
        try:
            return _ToAddress(address).send(request, **options)
        except requests.ConnectionError:
            continue
    return _ToAddress(addresses[-1]).send(request, **options)


def _proxy_for(url: str) -> str | None:
    return select_proxy(url, get_environ_proxies(url))


class _ToAddress(HTTPAdapter):
    """Connects to the address that was checked. A second look-up could give another."""

    def __init__(self, address: str) -> None:
        super().__init__()
        self._address = address

    def build_connection_pool_key_attributes(self, *arguments: Any, **options: Any) -> Any:
        server, pool = super().build_connection_pool_key_attributes(*arguments, **options)
        names = {"server_hostname": server["host"]} if server["scheme"] == "https" else {}
        return {**server, "host": self._address}, {**pool, **names}
