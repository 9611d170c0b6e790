"""The real projects of corpus.toml, and fetching their files."""

import tomllib
from pathlib import Path

from tfbuild import archives
from tfbuild.cache import Cache, default_root
from tfbuild.indexes.defaults import default_indexes
from tfbuild.indexes.simple_api import files_of
from tfbuild.network import Network, fetch

CORPUS = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text())
CONFIGURED = tomllib.loads(Path(__file__).with_name("configured.toml").read_text())
WITH_LIBRARIES = tomllib.loads(Path(__file__).with_name("libraries.toml").read_text())
IN_RUST = tomllib.loads(Path(__file__).with_name("rust.toml").read_text())
IN_FORTRAN = tomllib.loads(Path(__file__).with_name("fortran.toml").read_text())
LARGE = tomllib.loads(Path(__file__).with_name("large.toml").read_text())
ON_MUSL = tomllib.loads(Path(__file__).with_name("musl.toml").read_text())
TORCH = tomllib.loads(Path(__file__).with_name("torch.toml").read_text())


def index_files(name):
    """Each file of a project on the index: (URL, sha256)."""
    index = default_indexes(Network())[0]
    return [(file.url, file.sha256) for file in files_of(index, name)]


def download(url, digest):
    with Cache(default_root()) as cache:
        return fetch(url, digest, cache, Network(), vanished="update corpus.toml")


def sdist(name):
    projects = ON_MUSL | CORPUS | CONFIGURED | WITH_LIBRARIES | TORCH | IN_RUST | IN_FORTRAN | LARGE
    sha256 = projects[name]["sha256"]
    return download(*next(file for file in index_files(name) if file[1] == sha256))


def unpacked(name, folder):
    folder.mkdir(parents=True)
    return archives.extract(sdist(name), folder)


def flags(name):
    entry = (ON_MUSL | CORPUS | WITH_LIBRARIES | IN_RUST | IN_FORTRAN)[name]
    lists = [
        f"--{key}={each}" for key in ("library", "test-requires") for each in entry.get(key, ())
    ]
    if "test-command" not in entry:
        return lists
    return [*lists, f"--test-command={entry['test-command']}"]
