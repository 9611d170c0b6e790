"""This machine's default Python index, and what else it has set that tfbuild does not use."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tfbuild.client_settings import python
from tfbuild.client_settings.model import Index, as_url, without_login
from tfbuild.client_settings.uv import login_variables
from tfbuild.network import Network, logins
from tfbuild.network.downloads import local_path
from tfbuild.network.logins import Login
from tfbuild.util.redaction import register_server

PYPI = Index("https://pypi.org/simple")


def is_pypi(index: Index) -> bool:
    return index.address in (PYPI.address, "https://pypi.python.org/simple")


def remember_logins(indexes: Iterable[Index], variables: Mapping[str, str]) -> None:
    """Takes each index's login from its URL, or from the variables for its name."""
    for index in indexes:
        register_server(index.url)
        names = login_variables(index.name) if index.name else ()
        logins.remember(index.url, Login(*(variables.get(name, "") for name in names)))


def default_indexes(network: Network, of_project: Sequence[Index] | None = None) -> list[Index]:
    """PyPI, or what stands for it. Under `no-index` those are the folders of `find-links`.

    As in uv, the project's own default gives way only to a flag or a UV_* variable.
    """
    chosen = [Index(as_url(network.index_url, Path()))] if network.index_url else None
    remember_logins(chosen or (), os.environ)
    settings = python.machine_settings()
    # A project most often names an index without the login that the machine has for it.
    for each in settings:
        remember_logins(filter(None, (each.default, *each.extra)), os.environ)
        remember_logins(map(Index, each.find_links), os.environ)
    if chosen:
        return chosen
    if settings[0].default:
        return [settings[0].default]
    if of_project is not None:
        return list(of_project)
    if any(each.no_index for each in settings):
        urls = [url for each in settings for url in each.find_links if _may_hold_files(url)]
        return [Index(url, flat=True) for url in urls]
    defaults = (replace(each.default, explicit=False) for each in settings if each.default)
    return [next(defaults, PYPI)]


def unused_settings(used: Iterable[Index], files: Iterable[str] = ()) -> Iterator[str]:
    """A warning for each further source that pip or uv would have on this machine.

    To follow them would make a lock depend on where it was made.
    """
    known = {index.address for index in used} | {without_login(url).rstrip("/") for url in files}
    for settings in python.machine_settings():
        extra = [each.url for each in settings.extra if not each.explicit]
        find_links = list(filter(_may_hold_files, settings.find_links))
        constraints = [*settings.constraint_files, *settings.build_constraint_files]
        for urls, what, remedy in (
            (extra, "the extra index", "name it in `index` (--index NAME=URL)"),
            (find_links, "the find-links", "pass it with --find-links"),
            (constraints, "the constraints", "set that in the project's `environment`"),
        ):
            for address in (Index(url).address for url in urls):
                if address not in known:
                    yield f"not using {what} {address} of {settings.origin}; to use it, {remedy}"


def _may_hold_files(url: str) -> bool:
    path = local_path(url)
    return path is None or os.path.isfile(path) or any(path.glob("*"))
