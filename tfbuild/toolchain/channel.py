"""Where conda-forge is for this machine, and fetching its files from there."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tfbuild.cache import Cache
from tfbuild.client_settings.conda import CondaSettings, read_settings
from tfbuild.client_settings.model import as_url, without_login
from tfbuild.errors import Error, UsageError
from tfbuild.network import Network, fetch, logins
from tfbuild.network.http import NotFound
from tfbuild.toolchain.packages import CHANNEL, Package
from tfbuild.util import events
from tfbuild.util.redaction import register_server

T = TypeVar("T")
_PUBLIC = "https://conda.anaconda.org"
VANISHED = "the pinned file is gone; run `tfbuild lock --upgrade`, or use a mirror that has it"


class OtherChannel(Exception):
    """A channel of conda's settings turned out not to be a mirror of conda-forge."""


class Channel:
    """The channel's mirrors, in the order in which they are tried."""

    def __init__(self, cache: Cache, network: Network) -> None:
        self.cache = cache
        self.network = network
        self._settings = read_settings()
        self.connection = self._settings.connection
        mirrors = _mirrors(self._settings, network)
        # A company's one channel often proxies conda-forge under another name.
        guesses = [] if mirrors else filter(_is_location, self._settings.channels)
        self.guesses = [_remembered(url) for url in guesses]
        self._urls = [*self.guesses, *map(_remembered, mirrors or [_below(_PUBLIC)])]

    def on_any_mirror(self, action: Callable[[str], T]) -> T:
        """`action` gets a URL that ends in a slash. If all mirrors fail, the first tells why."""
        errors = []
        for url in list(self._urls):
            try:
                return action(url)
            except OtherChannel:
                _note_unused(url)
            except Error as error:
                errors.append(error)
                if not isinstance(error, NotFound | UsageError):
                    # A dead mirror would cost each further file as much time.
                    self._urls = [*(each for each in self._urls if each != url), url]
        raise errors[0]

    def fetch(self, package: Package) -> Path:
        """The package's file in the cache."""

        def fetch_from(mirror: str) -> Path:
            return fetch(
                f"{mirror}{package.subdir}/{package.file}",
                package.sha256,
                self.cache,
                self.network,
                vanished=VANISHED,
                connection=self.connection,
            )

        return self.on_any_mirror(fetch_from)

    def note_other_channels(self) -> None:
        """Says which of conda's channels a solve does not look at."""
        used = {CHANNEL, "defaults", "nodefaults", *(url.rstrip("/") for url in self._urls)}
        for channel in self._settings.channels:
            if without_login(channel).rstrip("/") not in used:
                _note_unused(channel)


def _note_unused(channel: str) -> None:
    register_server(channel)
    address = without_login(channel).rstrip("/")
    events.note(f"not using conda's channel {address}: packages come from {CHANNEL}")


def _remembered(location: str) -> str:
    url = as_url(location, Path()).rstrip("/") + "/"
    register_server(url)
    return logins.remember(url)


def _mirrors(settings: CondaSettings, network: Network) -> list[str]:
    """Those that the settings call conda-forge."""
    if network.channel_mirror:
        return [_below(network.channel_mirror)]
    members = settings.mirrored_channels.get(CHANNEL) or settings.custom_multichannels.get(CHANNEL)
    if mirrors := list(filter(_is_location, members or ())):
        return mirrors
    if CHANNEL in settings.custom_channels:
        return [_below(settings.custom_channels[CHANNEL])]
    listed = list(filter(_is_location, settings.channels + settings.default_channels))
    named = [url for url in listed if CHANNEL in url.rstrip("/").rpartition("/")[2]]
    named = [url for url in named if not url.startswith(_PUBLIC)]
    if settings.channel_alias:
        return [*named, _below(settings.channel_alias)]
    if named or CHANNEL in settings.channels:
        return named or [_below(_PUBLIC)]
    return []


def _is_location(channel: str) -> bool:
    return "://" in channel or channel.startswith(("/", "~"))


def _below(base: str) -> str:
    return f"{base.rstrip('/').removesuffix(f'/{CHANNEL}')}/{CHANNEL}"
