"""Ctrl-C ends any command, and --timeout any step."""

import os
import signal
import socket
import subprocess
import uuid

import pytest

from servers import wait_until
from support import TFBUILD, environment, hear_interrupts, processes_named

# Far below the stalls that these tests set up, and far above what a busy machine needs.
PATIENCE = 30


def start(demo, *arguments, **env):
    return subprocess.Popen(
        [*TFBUILD, *arguments],
        cwd=demo.folder,
        env=environment(**env),
        preexec_fn=hear_interrupts,
        stderr=subprocess.PIPE,
        text=True,
    )


def interrupt_a_worker(process, number=signal.SIGINT):
    threads = [int(name) for name in os.listdir(f"/proc/{process.pid}/task")]
    # With a thread's id, kill() signals the process and offers the signal to that thread first.
    os.kill(max(threads, key=lambda each: (each != process.pid, each)), number)
    try:
        assert process.communicate(timeout=PATIENCE)[1].endswith("interrupted\n")
    finally:
        process.kill()
    assert process.returncode == 130


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_a_worker_thread_takes_ends_the_run(project, number):
    word = uuid.uuid4().hex
    process = start(project(f"exec -a {word} sleep 600"), "wheel", "--py=3.11")
    wait_until(lambda: processes_named(word))
    interrupt_a_worker(process, number)
    wait_until(lambda: not processes_named(word))


@pytest.mark.parametrize(
    "arguments",
    [
        ("wheel", "--py=3.11", "--download={url}/a.tar.gz#sha256=" + "1" * 64),
        ("wheel", "--py=3.11", "--index-url={url}", "--build-requires=absent"),
        ("lock", "--py=3.11", "--channel-mirror={url}", "--library=absent"),
        ("doctor", "--channel-mirror={url}"),
    ],
)
def test_ctrl_c_does_not_wait_for_a_server_that_stalls(project, arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        process = start(project(), *(each.format(url=url) for each in arguments))
        server.settimeout(300)
        with server.accept()[0]:
            interrupt_a_worker(process)


@pytest.mark.parametrize(
    ("flag", "step"),
    [
        ("--before-all={stall}", "before-all"),
        ("--before-build={stall}", "before-build"),
        ("--action_env=STALL={stall}", "the build backend"),
        (
            "--before-import=import os; os.execv('/bin/bash', ['bash', '-c', '{stall}'])",
            "the import test",
        ),
        ("--test-command={stall}", "the test command"),
    ],
)
def test_a_step_that_hangs_is_ended_and_named(project, flag, step):
    word = uuid.uuid4().hex
    demo = project('module demo.c; eval "$STALL"')
    demo.wheel("--no-test")  # so that no earlier step has to beat the limit
    flag = flag.format(stall=f"echo waiting; exec -a {word} sleep 600")
    failure = demo.wheel(flag, "--timeout=5s", status=1).target["failure"]
    assert failure["message"] == f"{step} timed out after 5 s" and "waiting" in failure["log_tail"]
    wait_until(lambda: not processes_named(word))


def test_run_has_the_time_limit_too(project):
    run = project().tfbuild("run", "--py=3.11", "--timeout=1", "sleep", "600", status=1)
    assert "timed out after 1 s" in run.stderr


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_build_leaves_nothing_behind(project, ending, status):
    word = uuid.uuid4().hex
    demo = project(f'module demo.c; test -z "$STALL" || exec -a {word} sleep 600')
    command = [*TFBUILD, "wheel", "--py=3.11", "--environment=STALL=1"]
    with subprocess.Popen(
        command, cwd=demo.folder, env=environment(), preexec_fn=hear_interrupts
    ) as process:
        wait_until(lambda: processes_named(word))
        process.send_signal(ending)
    assert process.returncode == status
    wait_until(lambda: not processes_named(word))
    assert [path.name for path in demo.output.iterdir()] == [".tfbuild"]
    assert demo.wheel().target["status"] == "passed"
