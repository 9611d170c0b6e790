"""Reading a package index's simple pages (PEP 503)."""

from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name

from tfbuild.network import read_page


def pypi_index() -> str:
    from pip._internal.models.index import PyPI

    return str(PyPI.simple_url)


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.found += [value for name, value in attrs if (tag, name) == ("a", "href") and value]


def list_files(index: str, project: str) -> dict[str, str]:
    """Each file's URL, with the hash in its fragment if the index gives one."""
    page = read_page(f"{index.rstrip('/')}/{canonicalize_name(project)}/")
    if page is None:
        return {}
    url, text = page
    links = _Links()
    links.feed(text)
    return {
        unquote(urlsplit(link).path).rpartition("/")[2]: urljoin(url, link) for link in links.found
    }
