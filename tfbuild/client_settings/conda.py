""".condarc and .mambarc, and CONDA_* and MAMBA_* variables."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec

from tfbuild.client_settings import model
from tfbuild.client_settings.model import Connection
from tfbuild.errors import UsageError
from tfbuild.util.serialize import map_strings
from tfbuild.util.text import read_text

_SCALAR_VARIABLES = (
    "channel_alias",
    "ssl_verify",
    "client_ssl_cert",
    "client_ssl_cert_key",
    "remote_read_timeout_secs",
)
_ALIASES = {
    "channel": "channels",
    "verify_ssl": "ssl_verify",
    "client_cert": "client_ssl_cert",
    "client_cert_key": "client_ssl_cert_key",
}


class CondaSettings(msgspec.Struct):
    """The keys that tell where channels are, and how to reach them."""

    channels: list[str] = []
    default_channels: list[str] = []
    channel_alias: str = ""
    custom_channels: dict[str, str] = {}
    custom_multichannels: dict[str, list[str]] = {}
    mirrored_channels: dict[str, list[str]] = {}
    proxy_servers: dict[str, str | None] = {}
    ssl_verify: bool | str = True
    client_ssl_cert: str = ""
    client_ssl_cert_key: str = ""
    remote_read_timeout_secs: float | str = model.DEFAULT_TIMEOUT

    @property
    def connection(self) -> Connection:
        verify = str(self.ssl_verify)
        is_off = verify.lower() in ("false", "no", "off", "0", "<false>")
        is_file = not (is_off or model.is_true(verify) or verify in ("truststore", "<system>"))
        client = filter(None, (self.client_ssl_cert, self.client_ssl_cert_key))
        return Connection(
            proxies={scheme: url for scheme, url in self.proxy_servers.items() if url},
            certificates=(os.path.expanduser(verify),) if is_file else (),
            client_certificate=tuple(map(os.path.expanduser, client)),
            insecure_hosts=("*",) if is_off else (),
            timeout=model.seconds(self.remote_read_timeout_secs),
        )


def read_settings() -> CondaSettings:
    """All files and variables together. A later source's lists come first, as in conda."""
    merged: dict[str, Any] = {}
    final: set[str] = set()
    sources = [(_read(path), _final_keys(path)) for path in _files()]
    for source, final_here in (*sources, (_in_variables(), set())):
        for key, value in source.items():
            if key in final:
                continue
            if isinstance(value, list):
                merged[key] = value + merged.get(key, [])
            elif isinstance(value, dict):
                open_entries = {name: value[name] for name in value if f"{key}.{name}" not in final}
                merged[key] = merged.get(key, {}) | open_entries
            else:
                merged[key] = value
        final |= final_here
    return CondaSettings(**merged)


def _files() -> list[Path]:
    """From lowest precedence to highest."""

    def within(folder: Path) -> list[Path]:
        more = sorted(folder.glob("condarc.d/*.y*ml")) if os.path.isdir(folder) else []
        return [folder / ".condarc", folder / "condarc", *more, folder / ".mambarc"]

    def named_by(*variables: str) -> list[Path]:
        return [Path(os.path.expanduser(os.environ[name])) for name in variables if os.getenv(name)]

    folders = [Path("/etc/conda"), Path("/var/lib/conda")]
    folders += [program.parent.parent for program in named_by("CONDA_EXE")]
    folders += named_by("CONDA_ROOT", "MAMBA_ROOT_PREFIX")
    folders += [model.user_config_folder() / "conda", model.home() / ".config/conda"]
    folders.append(model.home() / ".conda")
    paths = [path for folder in folders for path in within(folder)]
    paths += [model.home() / ".condarc", model.home() / ".mambarc"]
    paths += [path for folder in named_by("CONDA_PREFIX") for path in within(folder)]
    return model.readable(paths + named_by("CONDARC", "MAMBARC"))


def _read(path: Path) -> dict[str, Any]:
    import yaml

    hint = "correct it; conda refuses it too"
    try:
        document = msgspec.convert(yaml.safe_load(read_text(path)) or {}, dict[Any, Any])
        named = {_ALIASES.get(key, key): value for key, value in document.items()}
        known = {key: named[key] for key in CondaSettings.__struct_fields__ if key in named}
        known = {key: value for key, value in known.items() if value is not None}
        msgspec.convert(known, CondaSettings)
    except (yaml.YAMLError, RecursionError) as error:
        # The error's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML", hint) from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}", hint) from None
    expanded: dict[str, Any] = map_strings(os.path.expandvars, known)
    return expanded


def _final_keys(path: Path) -> set[str]:
    """Those marked `#!final`, which no later source can change. A table's entry is KEY.NAME."""
    final = set()
    top = ""
    for indent, name, rest in re.findall(r"(?m)^( *)([\w.:/-]+):(?!\S)(.*)", read_text(path)):
        if not indent:
            top = _ALIASES.get(name, name)
        if re.search(r"\s#!final\b", rest):
            final.add(f"{top}.{name}" if indent else top)
    return final


def _in_variables() -> dict[str, Any]:
    found: dict[str, Any] = {}
    for prefix in ("MAMBA_", "CONDA_"):
        for key in _SCALAR_VARIABLES:
            if value := os.environ.get(prefix + key.upper()):
                found[key] = value
    if channels := os.environ.get("CONDA_CHANNELS"):
        found["channels"] = [piece.strip() for piece in channels.split(",")]
    return found
