"""The real projects of corpus.toml, and fetching their files."""

import re
import tomllib
from pathlib import Path
from urllib.parse import urljoin

import requests
from pip._internal.models.index import PyPI

from tfbuild import archives, uv
from tfbuild.cache import Cache, default_root
from tfbuild.network import Network, fetch

CORPUS = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text())


def index_files(name):
    """Each file of a project on the index: (URL, sha256)."""
    page = f"{(uv.default_index(Network()) or PyPI.simple_url).rstrip('/')}/{name}/"
    links = re.findall(r'href="([^"#]+)#sha256=(\w+)"', requests.get(page, timeout=60).text)
    return [(urljoin(page, link), digest) for link, digest in links]


def download(url, digest):
    with Cache(default_root()) as cache:
        return fetch(url, digest, cache, Network(), vanished="update corpus.toml")


def sdist(name):
    return download(*next(file for file in index_files(name) if file[1] == CORPUS[name]["sha256"]))


def unpacked(name, folder):
    folder.mkdir(parents=True)
    return archives.extract(sdist(name), folder)


def flags(name):
    entry = CORPUS[name]
    lists = [
        f"--{key}={each}" for key in ("library", "test-requires") for each in entry.get(key, ())
    ]
    return [*lists, f"--test-command={entry['test-command']}"]
