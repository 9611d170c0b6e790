"""Listing an index's files: its simple API as HTML (PEP 503) or JSON (PEP 691), or a flat list.

pypi-simple is slow to import, so each function does that when it is called.
"""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from tfbuild.client_settings import python
from tfbuild.client_settings.model import Index
from tfbuild.errors import Error
from tfbuild.network import logins
from tfbuild.network.downloads import Page, file_name, local_path, read_page
from tfbuild.network.http import Refused
from tfbuild.network.retries import BAD_PAGE_HINT
from tfbuild.util.redaction import redact

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_JSON = "application/vnd.pypi.simple.v1+json"
_HTML = ("application/vnd.pypi.simple.v1+html", "text/html")


@dataclass(frozen=True)
class File:
    """A wheel or an sdist, as its index describes it."""

    name: str
    url: str
    project: str
    version: str
    sha256: str = ""
    md5: str = ""
    requires_python: str = ""
    yanked: str | None = None  # the reason, which may be empty
    uploaded: datetime | None = None
    size: int = 0  # 0 if the index does not say


def exists(index: str) -> bool:
    """Whether the server has a page at this URL."""
    return _read(index) is not None


def files_of(index: Index, project: str) -> list[File] | None:
    """None if the index does not know the project."""
    name = canonicalize_name(project)
    if index.flat:
        return [file for file in flat_files(index.url) if file.project == name] or None
    try:
        page = _read(f"{logins.remember(index.url).rstrip('/')}/{name}/")
    except Refused as refusal:
        if refusal.status not in index.ignored_statuses:
            raise
        return None
    if page is None:
        return None
    files = _parse(page, name)
    if not files and page.content_type in _HTML and not _is_about(page, name):
        raise _bad_page(page, f"it lists no file of {name}, and does not name it")
    return files


def flat_files(url: str) -> list[File]:
    """The files in a folder, or those that one page links to."""
    from pypi_simple import DistributionPackage, Link

    folder = local_path(url)
    if folder and folder.is_dir():
        links = (Link(path.name, path.as_uri(), {}) for path in sorted(folder.iterdir()))
        return _files([DistributionPackage.from_link(link) for link in links], "")
    page = _read(logins.remember(url))
    if page is None:
        raise Error(f"{folder or redact(url)} does not exist", "correct the find-links setting")
    return _parse(page, "")


def _read(url: str) -> Page | None:
    from pypi_simple import ACCEPT_JSON_PREFERRED

    path = local_path(url)
    if path is None:
        return read_page(url, ACCEPT_JSON_PREFERRED, python.connection())
    if path.is_dir():
        path /= "index.html"
    return Page(path.as_uri(), "text/html", path.read_bytes()) if path.is_file() else None


def _parse(page: Page, project: str) -> list[File]:
    from pypi_simple import (
        DistributionPackage,
        Link,
        ProjectPage,
        RepositoryPage,
        UnsupportedRepoVersionError,
    )

    try:
        if page.content_type == _JSON:
            return _files(
                ProjectPage.from_json_data(json.loads(page.body), page.url).packages, project
            )
        if page.content_type not in _HTML:
            raise _bad_page(page, f"its type is {page.content_type}")
        # A link's text is often cut short, so installers take the name from its address.
        links = RepositoryPage.from_html(page.body, page.url).links
        named = (Link(file_name(link.url), link.url, link.attrs) for link in links)
        return _files([DistributionPackage.from_link(each, project) for each in named], project)
    except (ValueError, RecursionError, UnsupportedRepoVersionError) as error:
        raise _bad_page(page, str(error)) from None


def _files(packages: "list[DistributionPackage]", project: str) -> list[File]:
    return [
        File(
            name=package.filename,
            url=package.url,
            project=project or canonicalize_name(package.project),
            version=package.version,
            sha256=package.digests.get("sha256", "").lower(),
            md5=package.digests.get("md5", ""),
            requires_python=package.requires_python or "",
            yanked=(package.yanked_reason or "") if package.is_yanked else None,
            uploaded=package.upload_time,
            size=package.size or 0,
        )
        for package in packages
        if package.project and package.version
    ]


def _is_about(page: Page, project: str) -> bool:
    """A project without files has a blank page or one that names it. A login page is neither."""
    text = re.sub(r"<[^<>]*>", " ", page.body.decode(errors="replace")).strip()
    return not text or project in canonicalize_name(text)


def _bad_page(page: Page, reason: str) -> Error:
    return Error(redact(f"{page.url} is not a page of a simple index: {reason}"), BAD_PAGE_HINT)
