"""Reading a package index's simple API, as HTML (PEP 503) or JSON (PEP 691).

pypi-simple is slow to import, so each function does that when it is called.
"""

from packaging.utils import canonicalize_name

from tfbuild.errors import Error
from tfbuild.network import read_page
from tfbuild.redaction import redact


def pypi_index() -> str:
    """The URL of PyPI's simple API."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    return PYPI_SIMPLE_ENDPOINT


def exists(index: str) -> bool:
    """Whether the server has a page at this URL."""
    from pypi_simple import ACCEPT_JSON_PREFERRED

    return read_page(index, ACCEPT_JSON_PREFERRED) is not None


def list_files(index: str, project: str) -> dict[str, str]:
    """Each file's URL, with its sha256 in the fragment if the index gives one."""
    from pypi_simple import ACCEPT_JSON_PREFERRED, ProjectPage, UnsupportedRepoVersionError

    url = f"{index.rstrip('/')}/{canonicalize_name(project)}/"
    response = read_page(url, ACCEPT_JSON_PREFERRED)
    if response is None:
        return {}
    try:
        page = ProjectPage.from_response(response, project)
    except (ValueError, UnsupportedRepoVersionError) as error:
        message = redact(f"{url} is not a page of a simple index: {error}")
        raise Error(message, "check the index's URL, which most often ends in /simple/") from None
    files = {}
    for package in page.packages:
        sha256 = package.digests.get("sha256")
        files[package.filename] = f"{package.url}#sha256={sha256}" if sha256 else package.url
    return files
