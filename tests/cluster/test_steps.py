"""Steps on workers: what the user sees of them, and what the workers get."""

import json
import select
import socket
import threading
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from index_server import PASSWORD
from support import answers, returning, sha256, write

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster-steps")]


def test_progress_the_log_the_manifest_and_the_report_name_the_worker(
    project, two_workers, tmp_path
):
    demo = project(
        "echo from the build; module demo.c", files={"large.txt": uuid.uuid4().hex * 10**5}
    )
    run = demo.wheel(two_workers.flag, "-v", answers(42))
    target = run.target
    assert [stage["name"] for stage in target["stages"]] == ["build", "repair", "verify", "test"]
    (worker,) = {stage["worker"] for stage in target["stages"]}
    assert (target["status"], run.json["executor"]) == ("passed", "sandbox")
    assert f"{target['id']}: build on {worker}" in run.stderr
    assert f"{target['id']}| from the build" in run.stderr
    log = (demo.output / target["log"]).read_text()
    assert log.startswith(f"--- on the worker {worker}\n") and log.count("from the build") == 1
    demo.tfbuild("report", "wheelhouse", "--partial", "-o", tmp_path / "report")
    assert f"build on {worker}" in next(tmp_path.glob("report/*.html")).read_text()

    assert run.stderr.count("3.2 MB, to") == 1
    demo.write({"notes.txt": uuid.uuid4().hex})
    again = demo.wheel(two_workers.flag, "-v", "--no-test")
    assert f"sent 1 files, 32 bytes, to {worker}" in again.stderr


def test_a_failure_has_its_lines_and_leaves_its_folders_for_a_shell(project, two_workers):
    demo = project("echo clue > /tmp/left; mkfifo /tmp/pipe; mkdir -m0 /tmp/shut; $CC -c absent.c")
    failure = demo.wheel(two_workers.flag, status=1).target["failure"]
    assert "absent.c: No such file" in failure["log_tail"]
    assert failure["message"].endswith(("(on first)", "(on second)"))
    assert demo.tfbuild("run", "--failed", "--", "cat", "/tmp/left").stdout == "clue\n"


@contextmanager
def overheard(address):
    """An address that leads to this one, and all that clients have sent there."""
    heard = bytearray()
    parts = urlsplit(address)

    def relay(client):
        with (
            client,
            suppress(OSError),
            socket.create_connection((parts.hostname, parts.port)) as server,
        ):
            while True:
                for ready in select.select([client, server], [], [])[0]:
                    data = ready.recv(1 << 16)
                    if not data:
                        return
                    (server if ready is client else client).sendall(data)
                    if ready is client:
                        heard.extend(data)

    def accept(listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", heard


def test_workers_get_no_login_and_a_variable_only_for_its_step(project, two_workers, index):
    index.wants_login = True
    index.add_new("helper")
    direct = index.add_new("direct", where="elsewhere")
    header = write(index.folder, {"number.h": f"#define N 42 // {uuid.uuid4()}"}) / "number.h"
    flags = [
        f"--index-url={index.with_login()}",
        "--build-requires=helper",
        f"--test-requires=direct @ {index.with_login('elsewhere')}/direct/{direct.name}",
        f"--download={index.with_login('number.h')}#sha256={sha256(header)}",
        "--action_env=BUILD_TOKEN",
    ]
    script = "python -c 'import helper'; echo it is $BUILD_TOKEN; module demo.c -I/opt/downloads"
    demo = project(script, files={"demo.c": returning("N", '#include "number.h"')})
    env = {"BUILD_TOKEN": "b" + uuid.uuid4().hex, "TWINE_PASSWORD": "t" + uuid.uuid4().hex}
    with overheard(two_workers.address) as (address, heard):
        run = demo.wheel(f"--cluster={address}", "-v", answers(42), *flags, env=env)
    assert PASSWORD.encode() not in heard and env["TWINE_PASSWORD"].encode() not in heard
    orders = [order for order in heard.split(b"StepOrder")[1:] if b"tfbuild" in order]
    assert [env["BUILD_TOKEN"].encode() in order for order in orders] == [True, False]
    log = (demo.output / run.target["log"]).read_text()
    assert "it is ****" in log and "it is ****" in run.stderr
    logs = "".join(path.read_text() for path in two_workers.folder.glob("*.log"))
    assert env["BUILD_TOKEN"] not in log + run.stderr + json.dumps(run.json) + logs


def test_recorded_downloads_reach_a_worker_that_cannot_get_them(project, cluster, site):
    site.put("number.h", "#define N 42")
    site.commit("library", "int unused;")
    script = f"curl -fsO {site.http}/number.h; git clone {site.http}/git/library; module demo.c"
    demo = project(script, 'py = "3.11"', {"demo.c": returning("N", '#include "number.h"')})
    demo.tfbuild("lock", "--record", env=site.env)
    site.stop()
    run = demo.wheel(cluster.with_workers("only", borrows=["layers"]).flag, answers(42))
    assert len(run.target["build"]["downloads"]) == 2
