"""No fault of a cluster leads to a wait without end, or to a step that nobody waits for."""

import signal
import sys
import uuid

import pytest

from dask_cluster import IMPATIENT
from servers import closed_port, wait_until
from support import copy_of_tfbuild, finish, processes_named

A_MINUTE = 60


def start_stalling(project, cluster):
    """Returns the client once its step is running, and the name of that step's process."""
    word = uuid.uuid4().hex
    client = project(f"exec -a {word} sleep 600").start("--py=3.11", cluster.flag, **IMPATIENT)
    wait_until(lambda: processes_named(word))
    return client, word


@pytest.mark.quick
@pytest.mark.parametrize(
    ("address", "status", "expected"),
    [
        ("tcp://192.0.2.1:8786", 2, "is beyond loopback, and needs TLS"),
        ("scheduler.invalid:8786", 2, "is beyond loopback, and needs TLS"),
        ("tls://127.0.0.1:{port}", 2, "needs a certificate, and none is set"),
        ("ucx://127.0.0.1:{port}", 2, "expected tls://HOST:PORT"),
        ("127.0.0.1", 2, "expected tls://HOST:PORT"),
        ("127.0.0.1:{port}", 1, "cannot reach the scheduler at tcp://127.0.0.1"),
    ],
)
def test_an_address_that_cannot_serve_is_refused(project, address, status, expected):
    env = dict.fromkeys(IMPATIENT, "200ms")
    with closed_port() as url:
        flag = f"--cluster={address.format(port=url.rpartition(':')[2])}"
        assert expected in project().wheel(flag, status=status, env=env).stderr


def test_without_the_flag_dask_is_not_needed_and_with_it_the_extra_is_named(project):
    run_main = "import sys; sys.modules.update(dask=None, distributed=None); from tfbuild.cli import main; main()"
    demo = project()
    program = (sys.executable, "-c", run_main)
    assert demo.wheel(program=program).target["status"] == "passed"
    assert (
        "`cluster` extra" in demo.wheel("--cluster=localhost:1", program=program, status=2).stderr
    )


@pytest.mark.slow
def test_a_cluster_without_a_fit_worker_says_why(project, cluster, tmp_path):
    demo = project()
    assert "has no fit worker" in demo.wheel(cluster.flag, status=1, env=IMPATIENT).stderr
    edited = copy_of_tfbuild(tmp_path / "other") / "errors.py"
    edited.write_text(edited.read_text() + "OTHER = True\n")
    other = {"PYTHONPATH": tmp_path / "other"}
    cluster.with_workers("other", env=other)
    stderr = demo.wheel(cluster.flag, status=1, env=IMPATIENT).stderr
    assert "it has tfbuild" in stderr and "install the same tfbuild" in stderr
    stderr = demo.wheel(cluster.flag, status=1, env=other).stderr
    assert f"the scheduler at {cluster.address} has tfbuild" in stderr


@pytest.mark.slow
def test_ctrl_c_a_killed_client_and_a_lost_scheduler_each_end_the_remote_step(project, cluster):
    cluster.with_workers("only")
    for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        client, word = start_stalling(project, cluster)
        client.send_signal(number)
        finish(client, status, A_MINUTE)
        wait_until(lambda word=word: not processes_named(word))
    client, word = start_stalling(project, cluster)
    cluster.scheduler.kill()
    assert f"lost the scheduler at {cluster.address}" in finish(client, 1, A_MINUTE).stderr
    wait_until(lambda: not processes_named(word))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("member", "number", "expected"),
    [
        ("only", signal.SIGKILL, "has no fit worker"),
        pytest.param("scheduler", signal.SIGSTOP, "lost the scheduler", marks=pytest.mark.long),
        pytest.param("only", signal.SIGSTOP, "it was silent", marks=pytest.mark.long),
    ],
)
def test_the_last_worker_or_the_scheduler_may_die_or_freeze(
    project, cluster, member, number, expected
):
    client, _ = start_stalling(project, cluster.with_workers("only"))
    cluster.workers.get(member, cluster.scheduler).process.send_signal(number)
    assert expected in finish(client, 1, A_MINUTE).stderr
