import functools

import pytest

import servers
from support import Project, require
from tfbuild.cache import Cache, default_root
from tfbuild.network import Network
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.store import Store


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
