"""Calling uv with the indexes that tfbuild chose, and the machine's ways of reaching them."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfbuild.cache import Cache
from tfbuild.client_settings import python
from tfbuild.client_settings.model import Connection, Index
from tfbuild.client_settings.uv import login_variables
from tfbuild.errors import Error
from tfbuild.indexes.defaults import default_indexes
from tfbuild.indexes.simple_api import files_of
from tfbuild.network import Network, logins
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.downloads import wait_until_served
from tfbuild.network.http import proxy_variables
from tfbuild.network.retries import STALLED_HINT
from tfbuild.platforms import Platform
from tfbuild.util import events, process
from tfbuild.util.redaction import register_setting
from tfbuild.uv import failures

# A keyring's backend may need any variable, so only those that steer a client are left out.
_STEERING = re.compile(
    r"_?PYTHON_HOST_PLATFORM|PYTHON(HOME|PATH)|VIRTUAL_ENV|CONDA_PREFIX|RUST_.*|SSL_CERT_DIR"
    r"|(PIP|UV)_.*|FORCE_COLOR"
)
_FOR_CONNECTIONS = re.compile(
    r"UV_(HTTP_.*|CONCURRENT_.*|CREDENTIALS_DIR|PREVIEW_FEATURES|.*_ENDPOINT_URL)"
)
TIME_LIMITS = {"compile": 20 * 60, "install": 120 * 60}  # seconds, against a server that trickles
_ATTEMPTS = 4
# sysconfig, which uv asks, is not safe to set up from two threads.
_sysconfig_lock = threading.Lock()


def _program() -> str:
    from uv import find_uv_bin

    with _sysconfig_lock:
        return find_uv_bin()


def platform_option(platform: Platform) -> str:
    """The flag that has uv choose wheels for this platform."""
    if platform.is_musl:
        return f"--python-platform={platform.triple('unknown')}"
    return f"--python-platform={platform.arch}-{platform.libc.policy}"


def client_environment(connection: Connection) -> dict[str, str]:
    """What a package client needs to reach an index, and nothing that steers resolution."""
    env = {
        name: value
        for name, value in os.environ.items()
        if _FOR_CONNECTIONS.fullmatch(name) or not _STEERING.fullmatch(name)
    }
    for name, value in os.environ.items():
        if name.startswith("UV_INDEX_"):
            register_setting(name, value)
    env["SSL_CERT_FILE"] = env["PIP_CERT"] = ca_bundle()
    if connection.client_certificate:
        env["SSL_CLIENT_CERT"] = env["PIP_CLIENT_CERT"] = connection.client_certificate[0]
    if connection.insecure_hosts:
        env["UV_INSECURE_HOST"] = env["PIP_TRUSTED_HOST"] = " ".join(connection.insecure_hosts)
    if connection.keyring == "subprocess":
        env["UV_KEYRING_PROVIDER"] = env["PIP_KEYRING_PROVIDER"] = "subprocess"
    return env | proxy_variables(connection)


def index_tables(indexes: Sequence[Index]) -> list[dict[str, Any]]:
    """As `[[index]]` has them, without logins. The last takes the place of PyPI."""
    return [
        {
            **index.uv_options,
            "name": index_name(indexes, index),
            "url": logins.remember(index.url),
            "format": "flat" if index.flat else "simple",
            "explicit": index.explicit,
            "default": number == len(indexes),
        }
        for number, index in enumerate(indexes, 1)
    ]


def index_name(indexes: Sequence[Index], index: Index) -> str:
    """What uv calls it. Not every index has a name of its own, and two may share one."""
    return f"index-{indexes.index(index)}"


def pip(
    arguments: Sequence[str | Path],
    *,
    cache: Cache,
    network: Network,
    cwd: Path,
    what: str,
    indexes: Sequence[Index] | None = None,
    options: Mapping[str, Any] | None = None,
) -> str:
    """Runs `uv pip`. Only wheels are used, as building an sdist would run its code on the host.

    `indexes` are in the order of search, and `options` are keys of uv.toml.
    """
    import tomlkit

    indexes = list(dict.fromkeys(default_indexes(network) if indexes is None else indexes))
    config = {**(options or {}), "no-index": not indexes, "index": index_tables(indexes)}
    (cwd / "uv.toml").write_text(tomlkit.dumps(config), "utf-8")
    argv = [_program(), "pip", *arguments, "--config-file=uv.toml", "--no-python-downloads"]
    argv += ["--only-binary=:all:", "--color=never", f"--cache-dir={cache.uv_folder}"]
    if network.offline:
        argv.append("--offline")
    connection = python.connection()
    for _ in range(_ATTEMPTS):
        sent = _login_variables(indexes)
        env = client_environment(connection) | sent
        finished = run_client(argv, env, cwd, what, TIME_LIMITS[str(arguments[0])])
        if finished.status == 0:
            for warning in failures.yanked(finished.stderr.decode(errors="replace")):
                events.warn(warning)
            return finished.stdout.decode()
        if url := failures.busy_url(finished.error_text):
            wait_until_served(url, connection)
            continue
        if url := failures.refused_url(finished.error_text):
            logins.ask_stores(url, connection)
        if _login_variables(indexes) == sent:
            break
    error = failures.client_error(what, finished.error_text, network)
    if isinstance(error, failures.NoSolution) and not network.offline:
        _require_valid_pages(error.unlisted, indexes)
    raise error


def run_client(
    argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path, what: str, seconds: float
) -> process.Finished:
    """Runs uv or pip within a time limit."""
    try:
        return process.run(argv, env=env, cwd=cwd, timeout=seconds)
    except process.TimedOut:
        message = f"cannot {what}: timed out after {seconds / 60:.0f} minutes"
        raise Error(message, STALLED_HINT) from None


def _login_variables(indexes: Sequence[Index]) -> dict[str, str]:
    """uv finds the rest itself, in .netrc and in its own store."""
    variables: dict[str, str] = {}
    for index in indexes:
        if login := logins.given_for(index.url):
            names = login_variables(index_name(indexes, index))
            variables |= {name: value for name, value in zip(names, login, strict=True) if value}
    return variables


def _require_valid_pages(packages: Sequence[str], indexes: Sequence[Index]) -> None:
    """uv takes any HTML, a login page too, for a list of files that happens to be empty."""
    for package in packages:
        for index in indexes:
            if files_of(index, package) is not None:
                break
