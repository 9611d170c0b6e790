"""Failures say what happened and what to do, and leave nothing broken behind."""

import contextlib
import os
import pty
import shlex
import signal
import subprocess
import uuid

import pytest

from servers import wait_until
from support import TFBUILD, environment, hear_interrupts, module, processes_named, tfbuild, write


@pytest.mark.parametrize(
    ("pyproject", "flags", "expected"),
    [
        (None, [], ["no Python project"]),
        ("[project]\nname = \n", [], ["pyproject.toml", "line 2"]),
        (
            "[tool.tfbuild]\ntest-comand = 'x'",
            [],
            ["unknown key test-comand", "did you mean test-command?"],
        ),
        ("", ["--py=3.7"], ["unknown Python '3.7'", "3.14t"]),
        (
            "[project]\nrequires-python = '>=3.12'",
            ["--py=3.11"],
            ["does not support Python 3.11", ">=3.12"],
        ),
        ("[tool.tfbuild]\nlibrary = 1979-05-27", [], ["library: expected text"]),
        ("", ["--waive=rpaths"], ["did you mean rpath?"]),
        ("[project]\nname = '/tmp/a b'", [], ["'/tmp/a b' is not a valid project name"]),
        ("[build-system]\nrequires = 'setuptools'", [], ["expected a list"]),
    ],
)
def test_bad_input_gets_a_short_message(tmp_path, pyproject, flags, expected):
    write(tmp_path, {} if pyproject is None else {"pyproject.toml": pyproject})
    message = tfbuild("wheel", *flags, cwd=tmp_path, status=2).stderr
    assert all(part in message for part in expected) and len(message.splitlines()) == 2
    assert not (tmp_path / "wheelhouse").exists()


def test_a_pure_python_project_is_refused(project):
    demo = project("touch $OUT/demo.py; echo py3-none-any > /tmp/tag")
    assert "pure-Python" in demo.wheel(status=2).stderr
    assert demo.wheels() == []


@pytest.mark.parametrize(
    ("script", "hint"),
    [
        ("module missing.c", "the header png.h is missing"),
        ("module demo.c -lpng", "the library png is missing"),
        ("python -c 'import socket; socket.gethostbyname(\"files.invalid\")'", "--allow-network"),
        ("ulimit -v 400000; python -c 'bytearray(10**9)'", "ran out of memory"),
        ("swig -version", "swig is missing; add it with --tool"),
        ("module demo.c -march=native", "the build uses -march=native"),
    ],
)
def test_common_causes_get_a_hint(project, script, hint):
    run = project(script, files={"missing.c": module(top="#include <png.h>")}).wheel(status=1)
    assert hint in run.target["failure"]["hint"] and hint in run.stderr


@pytest.mark.parametrize(
    ("script", "place"),
    [("echo out of $((6 * 7)); false", "/project"), ("module demo.c", "/tmp/test")],
)
def test_a_failure_shows_the_log_and_a_line_that_opens_a_shell_there(project, script, place):
    demo = project(script)
    run = demo.wheel(
        "--environment=MARK=a b", "--test-command=echo out of $((6 * 7)); false", status=1
    )
    lines = dict(line.strip().split(": ", 1) for line in run.stderr.splitlines() if ": " in line)
    assert "| out of 42" in run.stderr and "out of 42" in (demo.folder / lines["log"]).read_text()
    assert (
        demo.tfbuild(*shlex.split(lines["shell"])[1:], input='echo "$PWD $MARK"').stdout
        == f"{place} a b\n"
    )
    assert demo.wheels() == []


def test_one_python_failing_its_test_keeps_the_other_wheel(project):
    demo = project()
    run = demo.wheel("--test-command=python -V | grep 3.11", py="3.11,3.14", status=1)
    assert [target["status"] for target in run.json["targets"]] == ["passed", "failed"]
    assert [wheel.name for wheel in demo.wheels()] == [
        "demo-1.0-cp311-cp311-manylinux_2_28_x86_64.whl"
    ]


@pytest.mark.parametrize(
    "flag", ["--test-command=false", "--before-build=false", "--linkopt=-Wl,-z,execstack"]
)
def test_a_failed_target_sets_its_earlier_wheel_aside(project, flag):
    demo = project()
    demo.wheel(py="3.11,3.14")
    failing, other = demo.wheels()
    demo.wheel(py="3.14")
    assert f"moved the {failing.name} of an earlier run" in demo.wheel(flag, status=1).stderr
    assert demo.wheels() == [other] and list(demo.files("wheelhouse/.tfbuild/previous")) == [
        failing.name
    ]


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


def test_two_runs_share_a_cache_at_once(project):
    demo = project()
    command = [*TFBUILD, "wheel", "--py=3.11", "-o"]
    outputs = [demo.folder.parent / name for name in "ab"]
    runs = [
        subprocess.Popen([*command, each], cwd=demo.folder, env=environment()) for each in outputs
    ]
    assert [run.wait() for run in runs] == [0, 0]
    first, second = (next(each.glob("*.whl")).read_bytes() for each in outputs)
    assert first == second


@pytest.mark.parametrize("full", ["cache", "output"])
def test_a_full_disk_is_named(project, bubblewrap, tmp_path, full):
    demo = project("module demo.c; head -c 300000 /dev/urandom > $OUT/large")
    small = tmp_path / "small"
    small.mkdir()
    program = [*bubblewrap, "--size", "200000", "--tmpfs", small, *TFBUILD]
    env = {"TFBUILD_CACHE_DIR" if full == "cache" else "TFBUILD_OUTPUT_DIR": small}
    run = demo.wheel(program=program, env=env, status=1)
    assert "No space left on device" in run.stderr and "free some space" in run.stderr
    assert ("cache prune" in run.stderr) == (full == "cache") and str(small) in run.stderr


def test_denied_user_namespaces_are_explained(project, bubblewrap, tmp_path):
    program = [*bubblewrap, "--disable-userns", *TFBUILD]
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    demo = project()
    assert (
        "apparmor_restrict_unprivileged_userns"
        in demo.wheel(program=program, env=env, status=1).stderr
    )
    checks = demo.tfbuild("doctor", "--json", program=program, env=env, status=1).json
    assert [check["name"] for check in checks if not check["ok"]] == ["executor"]


def test_a_terminal_gets_live_progress_and_a_table(project):
    demo = project("sleep 0.3; module demo.c")
    screen, terminal = pty.openpty()
    env = environment(TERM="xterm")
    with subprocess.Popen(
        [*TFBUILD, "wheel", "--py=3.11"], cwd=demo.folder, env=env, stdout=terminal, stderr=terminal
    ):
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while block := os.read(screen, 4096):
                shown += block
    os.close(screen)
    assert b"\x1b[2K" in shown and b"build" in shown and b"imports passed" in shown
