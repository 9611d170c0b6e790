"""This machine's settings for pip and uv together."""

import os
from dataclasses import replace
from pathlib import Path

from tfbuild.client_settings import model, pip, uv
from tfbuild.client_settings.model import Connection, IndexSettings

UV_VARIABLES = "a UV_* variable"


def machine_settings() -> list[IndexSettings]:
    """From highest precedence to lowest."""
    pip_variables = pip.in_variables(os.environ, "a PIP_* variable", Path())
    pip_files = pip.in_files()
    if pip_variables.no_index is not None:
        pip_files = replace(pip_files, no_index=None)
    uv_variables = uv.in_variables(os.environ, UV_VARIABLES, Path())
    return [uv_variables, pip_variables, *uv.in_files(), pip_files]


def connection() -> Connection:
    """How Python indexes are reached. Lists add up, and otherwise the first setting wins."""
    found = [each.connection for each in machine_settings()]
    return Connection(
        proxies={scheme: url for each in reversed(found) for scheme, url in each.proxies.items()},
        no_proxy=",".join(each.no_proxy for each in found if each.no_proxy),
        certificates=tuple(path for each in found for path in each.certificates),
        client_certificate=next(filter(None, (each.client_certificate for each in found)), ()),
        insecure_hosts=tuple(host for each in found for host in each.insecure_hosts),
        keyring=next(filter(None, (each.keyring for each in found)), ""),
        timeout=model.seconds(os.environ.get("UV_HTTP_TIMEOUT")),
    )
