"""All sources of settings, lowest precedence first."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfbuild.network import Network
from tfbuild.settings.cibuildwheel import read_cibuildwheel
from tfbuild.settings.config import Config
from tfbuild.settings.model import Settings
from tfbuild.settings.rc import read_rc
from tfbuild.settings.readers import Flag, expect_table, read_flags, read_table, read_variables
from tfbuild.util.redaction import register_host_variable, register_server, register_setting


def load_config(
    root: Path,
    pyproject: Mapping[str, Any],
    command: str,
    flags: Sequence[Flag],
    environ: Mapping[str, str],
) -> Config:
    """Reads every source. The credentials that it finds are hidden from then on."""
    tools = expect_table(pyproject.get("tool", {}), "pyproject.toml [tool]")
    table = read_table(tools.get("tfbuild", {}), "pyproject.toml [tool.tfbuild]")
    from_files, given = read_rc(root, command, flags)
    own = table + read_flags(from_files) + read_variables(environ) + read_flags(given)
    _register_secrets(own, environ)
    if not own.resolve().cibuildwheel:
        return own
    theirs = read_cibuildwheel(root, own, environ)
    _register_secrets(theirs, environ)
    return theirs + own


def network_of(settings: Settings) -> Network:
    return Network(
        settings.offline, settings.index_url, settings.channel_mirror, settings.debian_mirror
    )


def _register_secrets(config: Config, environ: Mapping[str, str]) -> None:
    for assignment in config.assignments:
        name = assignment.spec.name
        if name in ("index-url", "channel-mirror", "debian-mirror", "remote-cache"):
            register_server(assignment.value)
        elif name == "index":
            for _, url in assignment.value:
                register_server(url)
        elif name == "find-links":
            for url in assignment.value:
                register_server(url)
        elif name in ("environment", "test-environment", "config-settings"):
            for key, value in assignment.value:
                register_setting(key, value)
        elif name in ("environment-pass", "action_env"):
            for entry in assignment.value:
                key, equals, value = entry.partition("=")
                if equals:
                    register_setting(key, value)
                elif key in environ:
                    register_host_variable(key, environ[key])
        else:
            register_setting("", " ".join(_texts(assignment.spec.kind.show(assignment.value))))


def _texts(shown: object) -> Iterator[str]:
    if isinstance(shown, dict | list):
        for item in shown.values() if isinstance(shown, dict) else shown:
            yield from _texts(item)
    else:
        yield str(shown)
