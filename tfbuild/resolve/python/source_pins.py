"""Pins of sdists, URLs, repositories and paths: making one, and fetching what it names."""

from dataclasses import dataclass, replace
from email.message import Message
from pathlib import Path
from urllib.parse import parse_qs

from tfbuild.client_settings import python
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.locks.pin import Pin
from tfbuild.locks.sources import Sources
from tfbuild.network.downloads import fetch_unpinned
from tfbuild.plan import Target
from tfbuild.resolve import git_checkouts
from tfbuild.resolve.git_checkouts import GitUrl
from tfbuild.resolve.python.listings import VANISHED, Listings, fetch_pinned
from tfbuild.util.digests import digest
from tfbuild.wheels.wheel import requirements_of


class RequirementFailed(Error):
    """A requirement's own build failed."""


@dataclass(frozen=True)
class BuiltRequirement:
    """The wheel of a pin that has a `source`."""

    wheel: Path
    built_with: tuple[Pin, ...] = ()


def pin_url(machine: Machine, name: str, url: str, kept: Pin | None) -> Pin:
    """A pin of the same URL keeps its commit or its hash."""
    pin = Pin(name, f"@ {url}", (), source=url)
    if kept and url in (kept.source, kept.url):
        pin = replace(pin, version=kept.version, hashes=kept.hashes, built_with=kept.built_with)
    if pin.url.startswith("git+"):
        parsed = GitUrl.parse(pin.url)
        return replace(pin, version=f"@ {parsed.at(git_checkouts.commit_of(machine, parsed))}")
    if pin.needs_hash and not pin.hashes:
        sha256 = fragment_value(url, "sha256") or fetch_unpinned(
            url, machine.cache, machine.network, python.connection(), fragment_value(url, "md5")
        )
        return replace(pin, hashes=(f"sha256:{sha256.lower()}",))
    return pin


def fragment_value(url: str, key: str) -> str:
    """Such as the folder of `#subdirectory=`; empty if the URL has none."""
    return parse_qs(url.partition("#")[2]).get(key, [""])[0]


def declares(metadata: Message) -> str:
    """For `Pin.declares`. The version is left out, as many projects take it from the commit."""
    return digest(sorted(requirements_of(metadata)))[:8]


def fetch_source(machine: Machine, target: Target, pin: Pin, sources: Sources) -> Path:
    """The archive, wheel or checkout of a pin that is not a path."""
    if pin.url.startswith("git+"):
        return git_checkouts.checkout(machine, GitUrl.parse(pin.url))
    hashes = [each.removeprefix("sha256:") for each in pin.hashes if each.startswith("sha256:")]
    if not hashes:
        raise Error(f"{pin.requirement} is locked without a sha256", "run `tfbuild lock`")
    url = pin.url or pin.source
    if not (pin.url or machine.cache.find("downloads", hashes[0])):
        listed = {file.name: file.url for file in Listings(machine, target, sources).of(pin)}
        if pin.source not in listed:
            raise Error(f"the index has no {pin.source}", VANISHED)
        url = listed[pin.source]
    return fetch_pinned(machine, url, hashes[0])
