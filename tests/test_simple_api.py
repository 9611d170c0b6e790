"""Reading an index's list of files, from a real server."""

import json

import pytest

from support import QuietFiles, serving
from tfbuild.client_settings.model import Index
from tfbuild.errors import Error
from tfbuild.indexes.simple_api import files_of

pytestmark = pytest.mark.quick

WHEEL, SHA256 = "a_b-1.0+cpu-py3-none-any.whl", "1" * 64
LINK = "../../files/a_b-1.0%2Bcpu-py3-none-any.whl"
JSON_TYPE = "application/vnd.pypi.simple.v1+json"
PAGES = {
    "text/html": f'<a href="{LINK}#sha256={SHA256}">{WHEEL}</a>',
    JSON_TYPE: json.dumps(
        {
            "meta": {"api-version": "1.0"},
            "name": "a-b",
            "files": [{"filename": WHEEL, "url": LINK, "hashes": {"sha256": SHA256}}],
        }
    ),
}


def index_of(content_type, page):
    class Handler(QuietFiles):
        def do_GET(self):
            if self.path != "/simple/a-b/":
                return self.send_error(404)
            if content_type in PAGES and content_type not in self.headers["Accept"]:
                return self.send_error(406)
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            return self.wfile.write(page.encode())

    return serving(".", Handler)


@pytest.mark.parametrize("content_type", PAGES)
def test_each_file_is_listed_with_its_address_and_hash(content_type):
    with index_of(content_type, PAGES[content_type]) as url:
        (file,) = files_of(Index(f"{url}/simple"), "A.b")
    assert (file.name, file.sha256) == (WHEEL, SHA256)
    assert file.url == f"{url}/{LINK.removeprefix('../../')}"


def test_a_project_that_the_index_lacks_has_no_files():
    with index_of("text/html", "") as url:
        assert files_of(Index(f"{url}/simple"), "other") is None


@pytest.mark.parametrize(
    ("content_type", "page"), [("image/png", ""), (JSON_TYPE, "{"), (JSON_TYPE, '{"files": 1}')]
)
def test_a_page_that_is_no_index_is_named(content_type, page):
    with index_of(content_type, page) as url, pytest.raises(Error, match="not a page of a simple"):
        files_of(Index(f"{url}/simple"), "a-b")
