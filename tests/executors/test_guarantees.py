"""Each executor holds all that it claims in its `guarantees`."""

import os
import socket
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import pytest

from support import processes_named
from tfbuild.cache import Cache, default_root
from tfbuild.engines.machine import Machine
from tfbuild.executors.base import Command, Guarantees
from tfbuild.plan import Target
from tfbuild.platforms import Python, host_arch, manylinux
from tfbuild.settings.model import Settings
from tfbuild.toolchain.root import Mount


class Probe:
    """Runs scripts in a test root, with `folder` at /tmp and read-only at /opt/shown."""

    def __init__(self, machine, target, folder):
        self.executor = machine.executor
        self.folder = folder
        toolchain = machine.toolchains.of(target)
        self.python = f"{toolchain.target_python.path}/bin/python3"
        self.layer = toolchain.target_python.path
        mounts = {"/tmp": Mount(folder, writable=True), "/opt/shown": Mount(folder)}
        self.root = toolchain.test_root.plus(mounts)
        self.executor.prepare(self.root)

    def status_of(self, script, **options):
        command = Command(
            ("/bin/bash", "-c", script), log=self.folder / "log", timeout=60, **options
        )
        return self.executor.run(self.root, command)


@pytest.fixture(params=["sandbox", "proot", pytest.param("docker", marks=pytest.mark.docker)])
def probe(request, tmp_path, monkeypatch):
    if request.param == "docker":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("engine")["DOCKER_HOST"])
    settings = Settings(executor=request.param)
    target = Target(
        Python("3.11"), manylinux(host_arch(), "2.28"), "", "", "none", settings, settings
    )
    with Cache(default_root()) as cache:
        yield Probe(Machine(settings, cache, targets=[target]), target, tmp_path)


def no_network(probe):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert probe.status_of(connect) == 1
        assert probe.status_of(connect, network=True) == 0


def private_loopback(probe):
    """Each of two commands holds the same port until the other has it too."""
    (probe.folder / "listen.py").write_text(
        "import os, socket, sys, time\n"
        "server = socket.create_server(('127.0.0.1', 27183))\n"
        "open(sys.argv[1], 'w').close()\n"
        "while not os.path.exists(sys.argv[2]): time.sleep(0.01)\n"
    )
    scripts = [f"{probe.python} listen.py {names}" for names in ("a b", "b a")]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(probe.status_of, scripts)) == [0, 0]


def private_processes(probe):
    assert probe.status_of(f"kill -0 {os.getpid()}") == 1
    name = f"left-behind-{uuid.uuid4().hex}"
    wait = f"until [[ $(tr -d '\\0' < /proc/$!/cmdline) == {name}* ]]; do :; done"
    sleeper = f"{probe.python} -c 'import time; time.sleep(30)'"
    assert probe.status_of(f"PYTHONHOME={probe.layer} exec -a {name} {sleeper} & {wait}") == 0
    deadline = time.monotonic() + 10
    while processes_named(name) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes_named(name) == []


def read_only_layers(probe):
    assert probe.status_of("touch /tmp/new") == 0
    for folder in (probe.layer, "/opt/shown"):
        assert probe.status_of(f"test -d {folder} && ! touch {folder}/other") == 0


CHECKS = {
    check.__name__: check
    for check in (no_network, private_loopback, private_processes, read_only_layers)
}


@pytest.mark.parametrize("guarantee", [field.name for field in fields(Guarantees)])
def test_it_holds(probe, guarantee):
    assert getattr(probe.executor.guarantees, guarantee)
    CHECKS[guarantee](probe)
