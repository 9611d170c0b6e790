"""Which index a release goes to. PyPI is the default only where nothing names another."""

import configparser
import os
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from twine import exceptions, utils

from tfbuild.errors import UsageError
from tfbuild.release.upload import UploadIndex
from tfbuild.settings.model import Settings
from tfbuild.util.redaction import register

_HINT = "name the index with --repository-url"


class Configured(NamedTuple):
    """The project's index, and its simple index. Either may be empty."""

    url: str
    check_url: str


def configured_index(settings: Settings, *, is_nightly: bool) -> Configured:
    if not is_nightly:
        return Configured(settings.release_url, settings.check_url)
    shared = settings.check_url if settings.nightly_url == settings.release_url else ""
    return Configured(settings.nightly_url, settings.nightly_check_url or shared)


def choose_repository(
    url: str | None, check_url: str, configured: Configured, pyproject: Mapping[str, Any]
) -> UploadIndex:
    """`url` is the flag's or twine's, and `configured` the project's own for such a release."""
    if url == "":
        raise UsageError("--repository-url is empty", "give it a URL, or leave it out for PyPI")
    name = os.environ.get("TWINE_REPOSITORY", "")
    if not (url or name):
        url = configured.url
    if url:
        is_configured = configured.url in (url, "")
        return UploadIndex.at(url, check_url or (configured.check_url if is_configured else ""))
    repository = UploadIndex.at(_in_pypirc(name or "pypi"), check_url)
    if repository.is_pypi and not name:
        _require_no_other_index(repository, pyproject)
    return repository


def _in_pypirc(name: str) -> str:
    """The URL of one of twine's repositories, with any login that only .pypirc has."""
    try:
        known = utils.get_config(utils.DEFAULT_CONFIG_FILE)
    except (configparser.Error, exceptions.TwineException, UnicodeError):
        # The error's own text quotes the line, which may hold a password.
        raise UsageError("~/.pypirc cannot be read", f"correct it, or {_HINT}") from None
    section = known.get(name, {})
    if not (url := section.get("repository")):
        message = f"TWINE_REPOSITORY is {name}, for which ~/.pypirc has no repository"
        raise UsageError(message, f"add it there, or {_HINT}")
    url = utils.normalize_repository_url(url)
    password = section.get("password")
    if not password or os.environ.get("TWINE_PASSWORD"):
        return url
    register(password)
    username = os.environ.get("TWINE_USERNAME") or section.get("username") or ""
    return url.replace("://", f"://{quote(username, '')}:{quote(password, '')}@", 1)


def _require_no_other_index(repository: UploadIndex, pyproject: Mapping[str, Any]) -> None:
    """Whoever has set up another uploader for an index does not expect PyPI."""
    names = ("UV_PUBLISH_URL", "UV_PUBLISH_INDEX", "MATURIN_REPOSITORY", "MATURIN_REPOSITORY_URL")
    named = {name: os.environ.get(name) for name in names}
    named["[tool.uv] publish-url"] = pyproject.get("tool", {}).get("uv", {}).get("publish-url")
    for origin, index in named.items():
        if index and str(index).rstrip("/") not in ("pypi", repository.url.rstrip("/")):
            raise UsageError(
                f"{origin} names another index than PyPI, and tfbuild does not follow it",
                f"{_HINT}, or set TWINE_REPOSITORY=pypi",
            )
