"""Downloading crates from a registry, each checked against its lock."""

import json
from dataclasses import replace
from pathlib import Path

from tfbuild.client_settings.cargo import CargoSettings
from tfbuild.client_settings.model import Connection
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.network import fetch, logins, offline_error
from tfbuild.network.downloads import OtherBytes, read_page
from tfbuild.network.http import Refused
from tfbuild.parts.rust.cargo_lock import Crate
from tfbuild.resolve import git_checkouts
from tfbuild.util.redaction import redact

_MIRROR_HINT = "check [source] and [registries] in cargo's config.toml"
_TOKEN_HINT = "give the registry's token to `cargo login`, or set CARGO_REGISTRIES_<NAME>_TOKEN"


def fetch_crate(machine: Machine, settings: CargoSettings, crate: Crate) -> Path:
    """The .crate file in the cache."""
    name = f"{crate.stem}.crate"
    url = name
    connection = settings.connection
    if not machine.cache.find("downloads", crate.checksum):
        url, connection = _locate(machine, settings, crate)
    vanished = f"the registry has no {crate}; correct Cargo.lock, or the mirror"
    try:
        return fetch(
            url,
            crate.checksum,
            machine.cache,
            machine.network,
            vanished=vanished,
            connection=connection,
            name=name,
        )
    except OtherBytes as error:
        message = f"the crate {crate} does not match its checksum in Cargo.lock: {error.message}"
        raise OtherBytes(message, error.hint) from None


def _locate(machine: Machine, settings: CargoSettings, crate: Crate) -> tuple[str, Connection]:
    origin = settings.origin_of(crate.source)
    if origin.kind == "local-registry":
        return Path(origin.location, f"{crate.stem}.crate").as_uri(), settings.connection
    if origin.kind != "registry":
        raise UsageError(
            f"cargo's settings take {crate} from {origin.location}, which builds do not see",
            "commit that folder to the project, or make the mirror a registry or a local-registry",
        )
    if machine.network.offline:
        raise offline_error(f"the crate {crate}")
    template, connection = machine.once(
        ("registry", origin), lambda: _read_config(machine, settings, origin.location)
    )
    return _download_url(template, crate), connection


def _read_config(machine: Machine, settings: CargoSettings, index: str) -> tuple[str, Connection]:
    """The registry's template for downloads. As with cargo, it gets the token only if it asks."""
    plain = settings.connection
    with_token = replace(plain, token=settings.token_for(index))
    url = logins.remember(index.removeprefix("sparse+"))
    if index.startswith("sparse+"):
        body = _sparse_config(url, plain, with_token)
    else:
        body = git_checkouts.read_file(machine, url, "config.json")
    try:
        config = json.loads(body)
        return str(config["dl"]), with_token if config.get("auth-required") else plain
    except (ValueError, TypeError, KeyError):
        message = f"{redact(url)} is no index of crates: it lacks a valid config.json"
        raise Error(message, _MIRROR_HINT) from None


def _sparse_config(index: str, plain: Connection, with_token: Connection) -> bytes:
    url = f"{index.rstrip('/')}/config.json"
    for connection in (plain, with_token):
        try:
            page = read_page(url, "application/json", connection)
            return page.body if page else b""
        except Refused as error:
            if error.status not in (401, 403):
                raise
            message = error.message
    raise Error(message, _TOKEN_HINT)


def _download_url(template: str, crate: Crate) -> str:
    name = crate.name
    prefixes = {1: "1", 2: "2", 3: f"3/{name[0]}"}
    prefix = prefixes.get(len(name), f"{name[:2]}/{name[2:4]}")
    markers = {
        "{crate}": name,
        "{version}": crate.version,
        "{prefix}": prefix,
        "{lowerprefix}": prefix.lower(),
        "{sha256-checksum}": crate.checksum,
    }
    if not any(marker in template for marker in markers):
        template = template.rstrip("/") + "/{crate}/{version}/download"
    for marker, value in markers.items():
        template = template.replace(marker, value)
    return template
