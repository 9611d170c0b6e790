"""Reaching the server that a download comes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from tfbuild.cache import Cache
from tfbuild.network import Network, offline_error
from tfbuild.network.http import Refused
from tfbuild.network.retries import retrying
from tfbuild.settings.load import network_of
from tfbuild.settings.model import Settings
from tfbuild.util.redaction import redact, secret_hash

if TYPE_CHECKING:
    from requests import Response

T = TypeVar("T")
_LOGIN_HINT = (
    "check the URL; if the server needs a login, put it in .netrc or the keyring, and name the "
    "host in --download-login"
)


@dataclass(frozen=True)
class Address:
    """What a client asked for. `credentials` are headers of its own."""

    url: str
    accept: str = ""
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def shown(self) -> str:
        return redact(self.url)

    @property
    def hashed(self) -> str:
        return secret_hash("url", self.url)

    @property
    def secret(self) -> str:
        """For a pin: what stands for an address that has a credential in it."""
        return self.hashed if self.shown != self.url else ""


@dataclass(frozen=True)
class Upstream:
    """Where downloads are kept, and how their servers are reached."""

    cache: Cache
    network: Network
    login_hosts: tuple[str, ...]

    def get(self, address: Address, read: Callable[["Response"], T], agent: str = "tfbuild") -> T:
        """What `read` makes of the server's answer. Failures that may pass are tried again."""
        from tfbuild.network import guarded

        if self.network.offline:
            raise offline_error(address.shown)
        headers = {"Accept": address.accept or "*/*", "Accept-Encoding": "identity"}
        headers |= {"User-Agent": agent, **address.credentials}

        def attempt() -> T:
            with guarded.get(address.url, headers, self.login_hosts) as response:
                return read(response)

        try:
            return retrying(attempt, f"download {address.url}")
        except Refused as error:
            if error.status in (401, 403):
                error.hint = _LOGIN_HINT
            raise


def upstream_for(settings: Settings, cache: Cache) -> Upstream:
    hosts = tuple(host.lower() for host in settings.download_login)
    return Upstream(cache, network_of(settings), hosts)
