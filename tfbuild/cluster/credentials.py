"""What workers must not get: the logins with which the client resolves and downloads."""

from dataclasses import replace
from typing import TypeVar

import msgspec

from tfbuild.client_settings.model import without_login
from tfbuild.network import Network
from tfbuild.settings.values import Download
from tfbuild.steps.action import Action
from tfbuild.util.redaction import redact, registered_in
from tfbuild.util.serialize import map_strings

T = TypeVar("T")


def without_logins(action: Action) -> Action:
    """It has the same result, as a step gets its downloads and its requirements as trees."""
    settings = action.target.settings
    settings = replace(
        settings,
        download=tuple(map(_by_path_alone, settings.download)),
        test_download=tuple(map(_by_path_alone, settings.test_download)),
        build_requires=tuple(map(redact, settings.build_requires)),
        test_requires=tuple(map(redact, settings.test_requires)),
    )
    return msgspec.structs.replace(
        action,
        target=replace(action.target, settings=settings),
        pins=tuple(map(redacted, action.pins)),
        before_all=without_logins(action.before_all) if action.before_all else None,
    )


def redacted(value: T) -> T:
    """A copy of a dataclass, with each secret in its strings masked."""
    return msgspec.convert(map_strings(redact, msgspec.to_builtins(value)), type(value))


def secrets_in(action: Action) -> list[str]:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    map_strings(collect, msgspec.to_builtins(action))
    return registered_in(texts)


def public_network(network: Network) -> Network:
    """Without the mirrors whose addresses have a credential."""
    mirrors = (network.index_url, network.channel_mirror, network.debian_mirror)
    return Network(network.offline, *(url if redact(url) == url else "" for url in mirrors))


def _by_path_alone(download: Download) -> Download:
    return replace(download, url=without_login(download.url).partition("?")[0])
