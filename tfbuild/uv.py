"""Calling uv, which resolves and fetches Python packages outside the sandbox."""

import configparser
import os
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfbuild import disk, process
from tfbuild.cache import Cache
from tfbuild.errors import Error
from tfbuild.network import LOGIN_HINT, UNREACHABLE_HINT, Network, ca_bundle, proxy_variables
from tfbuild.platforms import Platform
from tfbuild.redaction import redact, register_server, register_setting
from tfbuild.text import read_toml

_PASSED_PREFIXES = ("UV_INDEX_", "UV_HTTP_", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_INSECURE_HOST")
_PASSED = ("HOME", "NETRC", "SSL_CERT_DIR", "SSL_CLIENT_CERT")
# sysconfig, which uv asks, is not safe to set up from two threads.
_sysconfig_lock = threading.Lock()
_INDEX_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")


def _program() -> str:
    from uv import find_uv_bin

    with _sysconfig_lock:
        return find_uv_bin()


def platform_option(platform: Platform) -> str:
    """The flag that has uv choose wheels for this platform."""
    return f"--python-platform={platform.arch}-manylinux_{platform.glibc.replace('.', '_')}"


def default_index(network: Network) -> str:
    """The mirror that the user has set for tfbuild, uv or pip, if any."""
    chosen = (network.index_url, *(os.environ.get(name) for name in _INDEX_VARIABLES))
    url = next(filter(None, chosen), "") or _configured_index()
    register_server(url)
    return url


def _configured_index() -> str:
    home = Path(os.path.expanduser("~"))
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    for path in filter(os.path.isfile, (folder / "uv/uv.toml", Path("/etc/uv/uv.toml"))):
        config = read_toml(path)
        urls = [index.get("url") for index in config.get("index", []) if index.get("default")]
        if url := next(iter(urls), None) or config.get("index-url"):
            return str(url)
    pip = configparser.RawConfigParser(strict=False)
    paths: list[str | Path] = ["/etc/pip.conf", "/etc/xdg/pip/pip.conf", home / ".pip/pip.conf"]
    try:
        pip.read([*paths, folder / "pip/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")])
    except (configparser.Error, UnicodeDecodeError) as error:
        raise Error(f"cannot read pip's settings: {redact(str(error))}") from None
    return pip.get("global", "index-url", fallback="")


def client_environment() -> dict[str, str]:
    """What a package client needs to reach an index, and nothing that steers resolution."""
    env = {
        name: value
        for name, value in os.environ.items()
        if (name in _PASSED or name.startswith(_PASSED_PREFIXES))
        and name not in ("UV_INDEX_URL", "UV_INDEX_STRATEGY")
    }
    for name, value in env.items():
        register_setting(name, value)
    if bundle := ca_bundle():
        env |= {"SSL_CERT_FILE": bundle, "PIP_CERT": bundle}
    return env | proxy_variables()


def pip(
    arguments: Sequence[str | Path],
    *,
    cache: Cache,
    network: Network,
    cwd: Path,
    what: str,
    env: Mapping[str, str] | None = None,
) -> str:
    """Runs `uv pip`. Only wheels are used, as building an sdist would run its code on the host."""
    variables = client_environment() | {"UV_CACHE_DIR": str(cache.root / "uv"), **(env or {})}
    if index := default_index(network):
        variables["UV_DEFAULT_INDEX"] = index
    options = ["--no-config", "--no-python-downloads", "--only-binary=:all:", "--color=never"]
    if network.offline:
        options.append("--offline")
    finished = process.run([_program(), "pip", *arguments, *options], env=variables, cwd=cwd)
    if finished.status:
        raise client_error(what, finished.error_text, network)
    return finished.stdout.decode()


def client_error(what: str, error_text: str, network: Network) -> Error:
    """An Error from what uv or pip printed, with a hint if that shows the cause."""
    lines = [
        line for line in error_text.splitlines() if not line.startswith(("Using ", "warning: Req"))
    ]
    lines = [line.removeprefix("error: ") for line in lines]
    hint = _hint(what, " ".join(error_text.split()), network)
    return Error(redact(f"cannot {what}:\n" + "\n".join(lines)), hint)


def _hint(what: str, error_text: str, network: Network) -> str:
    """Empty unless the client's own words show the cause."""

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, error_text, re.IGNORECASE))

    if disk.FULL.search(error_text):
        return disk.FULL_CACHE_HINT
    if says("hash mismatch"):
        return "the index serves other bytes than were locked; relock only if you trust them"
    if network.offline and says("network (was|connectivity is) disabled|in the cache"):
        return "the cache lacks what is named above; run once without --offline"
    if says("401 Unauthorized|403 Forbidden"):
        return LOGIN_HINT
    if says("error sending request|connection|certificate|HTTP status server error"):
        return UNREACHABLE_HINT
    if says("no usable wheels|no wheels|source distribution"):
        return "only wheels are installed; build that one with tfbuild and serve it from an `index`"
    if not says("no solution found|404 Not Found|ResolutionImpossible|no matching distribution"):
        return ""
    if what.startswith("install"):
        return "if a pinned file has left the index, run `tfbuild lock --upgrade-package NAME`"
    return "loosen one of these requirements, or leave this Python out with --py"
