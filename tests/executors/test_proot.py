"""The proot executor, beyond the guarantees that all executors hold."""

import ctypes
import errno
import os
import socket
import struct
import subprocess
import time
import uuid

import pytest

from support import TFBUILD, answers, environment, processes_named, returning, tfbuild
from tfbuild.executors.proot import landlock_version

PTRACE, LANDLOCK_CREATE_RULESET = 101, 444  # on x86_64
NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent"}
SOCKETS = """
    import multiprocessing, os, socket
    for family, address in [
        (socket.AF_INET, ("localhost", 0)),
        (socket.AF_UNIX, "/tmp/" + "long" * 20),
        (socket.AF_UNIX, b"\\0abstract"),
    ]:
        with socket.create_server(address, family=family) as server, socket.socket(family) as client:
            name = server.getsockname()
            assert name[0] == "127.0.0.1" if family == socket.AF_INET else name == address, name
            client.connect(name)
            assert client.getpeername() == name
    server, client = (socket.socket(type=socket.SOCK_DGRAM) for _ in "ab")
    server.bind(("", 0))
    client.sendto(b"ping", ("127.0.0.1", server.getsockname()[1]))
    server.sendmsg([b"pong"], [], 0, server.recvfrom(4)[1])
    assert client.recv(4) == b"pong"
    child = multiprocessing.get_context("forkserver").Process(target=abs, args=(-1,))
    child.start()
    child.join()
    assert child.exitcode == 0
"""


def denying(call, error):
    """For preexec_fn: a seccomp filter that fails one system call, as a container's can."""

    def install():
        steps = [
            (0x20, 0, 0, 0),
            (0x15, 0, 1, call),
            (6, 0, 0, 0x50000 | error),
            (6, 0, 0, 0x7FFF0000),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        prctl = ctypes.CDLL(None).prctl
        assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, program, 0, 0) == 0

    return install


def run(demo, script, **options):
    return demo.tfbuild("run", "--py=3.11", "--executor=proot", "bash", "-ec", script, **options)


def test_auto_picks_it_and_it_gives_the_sandboxs_bytes(project, bubblewrap, site):
    site.put("a.h", "#define A 42")
    script = f"curl -fsO {site.https}/a.h; cd /opt/env; module /project/demo.c -g; pwd > $OUT/cwd"
    script += "; uname -n > $OUT/host; id -un >> $OUT/host"
    demo = project(script, 'py = "3.11"', {"demo.c": returning("A", '#include "a.h"')})
    demo.tfbuild("lock", "--record", "--executor=proot", env=site.env)
    site.stop()
    flags = ("--no-cache", "--no-strip", answers(42))
    sandbox = demo.wheel(*flags, "--executor=sandbox").target
    denied = demo.wheel(*flags, program=[*bubblewrap, "--disable-userns", *TFBUILD], env=NO_DOCKER)
    assert (denied.json["executor"], denied.target["sha256"]) == ("proot", sandbox["sha256"])


@pytest.mark.slow
@pytest.mark.long
def test_arm64_and_musl_give_the_sandboxs_bytes_side_by_side(project):
    demo = project("module demo.c; echo 'int main() {}' | cc -xc - -o check; ./check")
    flags = ("--arch=aarch64", "--libc=glibc,musl", "--no-cache", answers(42))
    sandbox, proot = (
        [each["sha256"] for each in demo.wheel(*flags, f"--executor={name}").json["targets"]]
        for name in ("sandbox", "proot")
    )
    assert proot == sandbox


@pytest.mark.parametrize("without_landlock", [False, True])
def test_a_command_sees_no_file_or_variable_of_the_host_and_changes_no_layer(
    project, tmp_path, without_landlock
):
    (tmp_path / "secret").write_text("")
    script = f"""
        refused() {{ if "$@" 2>/dev/null; then echo "it could: $*"; fi; }}
        ln -s {tmp_path} /tmp/link
        for path in {tmp_path}/secret /tmp/link/secret /../..{tmp_path}/secret /proc/self/root{tmp_path} \\
            /proc/{os.getpid()}/environ /proc/$PPID/environ; do
          refused test -e $path
          refused cat $path
        done
        refused printenv OF_THE_HOST
        refused printenv PROOT_LOADER
        file=/opt/tools/bin/sed
        refused ln $file /tmp/hard
        refused chmod 777 $file
        refused touch $file
        refused rm $file
        refused mv /project /tmp/moved
        refused bash -c "echo >> $file"
        refused python -c "import os; os.fchmod(os.open('$file', os.O_RDONLY), 0o777)"
        mkdir -p /opt/tools/bin
        echo done > /dev/stdout
    """
    denied = denying(LANDLOCK_CREATE_RULESET, errno.ENOSYS)
    options = {"preexec_fn": denied} if without_landlock else {}
    assert run(project(), script, env={"OF_THE_HOST": "1"}, **options).stdout == "done\n"


def test_a_commands_own_sockets_work_and_no_service_of_the_host_answers(project):
    name = f"\0{uuid.uuid4().hex}"
    with (
        socket.create_server(name, family=socket.AF_UNIX),
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(("127.0.0.1", 0))
        datagrams.setblocking(False)
        outside = f"""
            import socket
            assert socket.socket(socket.AF_UNIX).connect_ex({name!r})
            assert socket.socket(type=socket.SOCK_DGRAM).connect_ex({datagrams.getsockname()})
            try:
                socket.socket(type=socket.SOCK_DGRAM).sendto(b"a", {datagrams.getsockname()})
            except OSError:
                print("refused")
        """
        demo = project(files={"own.py": SOCKETS, "outside.py": outside})
        assert run(demo, 'python -c "$(<own.py)"; python outside.py').stdout == "refused\n"
        with pytest.raises(BlockingIOError):
            datagrams.recv(1)


@pytest.mark.parametrize(("script", "status"), [("sleep 9 & exit 3", 3), ("kill -SEGV $$", 139)])
def test_the_exit_status_is_the_commands_own(project, script, status):
    run(project(), script, status=status)


def test_no_process_outlives_a_tfbuild_that_is_killed(project):
    name = f"left-behind-{uuid.uuid4().hex}"
    script = f"exec -a {name} bash -c 'sleep 60; true' & wait"
    command = [*TFBUILD, "run", "--py=3.11", "--executor=proot", "bash", "-c", script]
    with subprocess.Popen(command, cwd=project().folder, env=environment()) as child:
        while not processes_named(name):
            assert child.poll() is None
            time.sleep(0.05)
        child.kill()
    deadline = time.monotonic() + 10
    while processes_named(name) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes_named(name) == []


def test_doctor_says_how_it_is_weaker():
    flags = ("doctor", "--executor=proot", "--offline")
    without = tfbuild(
        *flags, preexec_fn=denying(LANDLOCK_CREATE_RULESET, errno.ENOSYS), status=None
    )
    assert "has no Landlock" in without.stdout
    said = tfbuild(*flags, status=None).stdout
    assert "weaker than the sandbox" in said
    assert ("has no Landlock" in said) == (landlock_version() < 2)


def test_a_machine_that_denies_ptrace_too_is_told_so(project, bubblewrap):
    said = (
        project()
        .wheel(
            program=[*bubblewrap, "--disable-userns", *TFBUILD],
            env=NO_DOCKER,
            preexec_fn=denying(PTRACE, errno.EPERM),
            status=1,
        )
        .stderr
    )
    assert "denies ptrace" in said and "ptrace_scope" in said and "user namespaces" in said


def test_a_cache_that_is_mounted_noexec_is_named_as_the_cause(project, tmp_path):
    (tmp_path / "cache").mkdir()
    mount = f'mount -t tmpfs -o noexec tmpfs {tmp_path}/cache && exec "$@"'
    program = ["unshare", "-Urm", "sh", "-c", mount, "-", *TFBUILD]
    env = {"TFBUILD_CACHE_DIR": tmp_path / "cache"}
    assert "mounted noexec" in project().wheel(program=program, env=env, status=1).stderr
