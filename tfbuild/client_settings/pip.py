"""pip.conf, and PIP_* variables."""

import configparser
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfbuild.client_settings import model
from tfbuild.client_settings.model import Connection, Index, IndexSettings, as_url
from tfbuild.errors import Error
from tfbuild.util.text import read_text


def in_variables(variables: Mapping[str, str], origin: str, folder: Path) -> IndexSettings:
    """Relative paths start from `folder`."""
    options = {
        _option_name(name.removeprefix("PIP_")): value
        for name, value in variables.items()
        if name.startswith("PIP_")
    }
    return _settings(options, origin, folder)


def in_files() -> IndexSettings:
    """What `pip install` takes from all of this machine's files together."""
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for path in _files():
        for section, name, value in _read(path):
            if section in sections:
                sections[section][name] = value
    options = {name: value for each in sections.values() for name, value in each.items() if value}
    return _settings(options, "pip.conf", Path())


def _files() -> list[Path]:
    """From lowest precedence to highest."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    folders = [*(each / "pip" for each in model.system_config_folders()), Path("/etc")]
    if not os.path.exists(chosen):
        folders += [model.home() / ".pip", model.user_config_folder() / "pip"]
    # The pip that the user runs is the active environment's, which need not be tfbuild's.
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or sys.prefix
    folders += [Path(sys.prefix), Path(active)]
    return model.readable([*(folder / "pip.conf" for folder in folders), Path(chosen)])


def _read(path: Path) -> Iterator[tuple[str, str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read_text(path), str(path))
    except configparser.Error as error:
        # The error's own text quotes the line, which may hold a password.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [("?",)])[0][0]
        hint = "write `name = value` lines under [global]"
        raise Error(f"cannot read pip's settings: {path}:{line} is not valid", hint) from None
    for section in parser.sections():
        for name, value in parser.items(section):
            yield section, _option_name(name), value


def _option_name(text: str) -> str:
    name = text.lower().replace("_", "-").removeprefix("--")
    return "index-url" if name == "pypi-url" else name


def _settings(options: Mapping[str, str], origin: str, folder: Path) -> IndexSettings:
    def value(name: str) -> str:
        return options.get(name, "").strip()

    def urls(name: str) -> tuple[str, ...]:
        return tuple(as_url(word, folder) for word in value(name).split())

    def file(name: str) -> tuple[str, ...]:
        return (os.path.expanduser(value(name)),) if value(name) else ()

    return IndexSettings(
        origin,
        default=Index(as_url(value("index-url"), folder)) if value("index-url") else None,
        extra=tuple(map(Index, urls("extra-index-url"))),
        find_links=urls("find-links"),
        constraint_files=urls("constraint"),
        build_constraint_files=urls("build-constraint"),
        no_index=model.is_true(value("no-index")) if value("no-index") else None,
        connection=Connection(
            proxies=dict.fromkeys(("http", "https"), value("proxy")) if value("proxy") else {},
            certificates=file("cert"),
            client_certificate=file("client-cert"),
            insecure_hosts=tuple(value("trusted-host").split()),
            keyring=value("keyring-provider"),
        ),
    )
