import contextlib
import functools
import os
import textwrap
import time
from types import SimpleNamespace

import platformdirs
import pytest

import servers
from crate_server import serving_crates
from dask_cluster import Cluster
from download_server import Site
from index_server import serving_index
from support import Project, require
from tfbuild.cache import Cache, default_root
from tfbuild.cache.prune import prune
from tfbuild.network import Network
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.store import Store

OWN_CACHE = platformdirs.user_cache_path("tfbuild-tests").resolve()
CACHE_BYTES = 4 * 10**9
PRUNE_EVERY_SECONDS = 60
# Between its commands, a test in another worker may count on what it has fetched.
SPARED_SECONDS = 180


def pytest_configure():
    os.environ.setdefault("TFBUILD_CACHE_DIR", str(OWN_CACHE))


def pytest_runtest_logfinish():
    """All toolchains together would take over 15 GB. A cache that the user named is left alone."""
    stamp = OWN_CACHE / "pruned"
    if default_root() != OWN_CACHE or not OWN_CACHE.is_dir():
        return
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > PRUNE_EVERY_SECONDS:
        stamp.touch()
        with Cache(OWN_CACHE) as cache:
            prune(cache, CACHE_BYTES, spare_since=time.time() - SPARED_SECONDS)


@pytest.fixture(autouse=True)
def keep_quick_tests_quick(request, tmp_path_factory, monkeypatch):
    """A quick test starts with an empty cache, and fails if it needed a toolchain."""
    if not request.node.get_closest_marker("quick"):
        yield
        return
    cache = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TFBUILD_CACHE_DIR", str(cache))
    yield
    assert not (cache / "layers").exists()


@pytest.fixture
def project(tmp_path):
    """Makes a project; see `support.Project`."""
    return functools.partial(Project, tmp_path / "project")


@pytest.fixture
def index(tmp_path):
    with serving_index(tmp_path / "index") as index:
        yield index


@pytest.fixture
def registry(tmp_path):
    with serving_crates(tmp_path / "registry") as registry:
        yield registry


@pytest.fixture
def webdav(tmp_path):
    """Starts servers on one store. Each has another URL, so tfbuild shares nothing else."""
    require(servers.nginx_program(), "the remote cache's tests need nginx")
    with contextlib.ExitStack() as stack:
        yield lambda *options: stack.enter_context(servers.webdav(tmp_path / "store", *options))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler that has no workers yet."""
    with Cluster(tmp_path / "cluster") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    """For tests that leave the cluster as they found it."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.with_workers("first", "second")


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    yield site
    site.stop()


@pytest.fixture
def locked(project, index):
    """Makes a project that uses the index."""

    def make(settings="", script="module demo.c", **options):
        settings = f'index-url = "{index.url}/simple"\npy = "3.11"\n{textwrap.dedent(settings)}'
        return project(script, settings, **options)

    return make


@pytest.fixture
def home(tmp_path):
    """A user who has no settings for pip, uv or conda, and the variables that make it so."""
    prefixes = ("PIP_", "UV_", "CONDA", "MAMBA", "XDG_", "NETRC", "VIRTUAL_ENV")
    env = dict.fromkeys(name for name in os.environ if name.startswith(prefixes))
    folder = tmp_path / "home"
    folder.mkdir()
    return SimpleNamespace(
        folder=folder, env=env | {"HOME": folder, "TFBUILD_CACHE_DIR": default_root()}
    )


@pytest.fixture
def at_home(home, monkeypatch):
    """The same for this process."""
    for name, value in home.env.items():
        if value is None:
            monkeypatch.delenv(name)
        else:
            monkeypatch.setenv(name, str(value))
    return home.folder


@pytest.fixture(scope="session")
def engine():
    """The variables that lead to a private Docker engine."""
    require(servers.can_start_docker(), "a private Docker engine needs root and Debian's docker.io")
    with servers.docker_engine() as host:
        yield {"DOCKER_HOST": host}


@pytest.fixture(scope="session")
def bubblewrap():
    """The host's own filesystem under a private mount and user namespace."""
    with Cache(default_root()) as cache:
        layer = Layers("x86_64", Pins(cache, Network()).of).sandbox()
        program = Store(cache, Network()).folder_of(layer) / "bin/bwrap"
    return [program, "--unshare-user", "--dev-bind", "/", "/"]
