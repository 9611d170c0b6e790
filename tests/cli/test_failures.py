"""Failures say what happened and what to do."""

import contextlib
import os
import pty
import shlex
import subprocess

import pytest

from support import TFBUILD, environment, tfbuild, write


@pytest.mark.quick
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


@pytest.mark.parametrize("full", ["cache", "output"])
def test_a_full_disk_is_named(project, bubblewrap, tmp_path, full):
    demo = project("module demo.c; head -c 300000 /dev/urandom > $OUT/large")
    small = tmp_path / "small"
    small.mkdir()
    program = [*bubblewrap, "--size", "200000", "--tmpfs", small, *TFBUILD]
    env = {"TFBUILD_CACHE_DIR" if full == "cache" else "TFBUILD_OUTPUT_DIR": small}
    run = demo.wheel(program=program, env=env, status=1)
    assert "No space left on device" in run.stderr and "free some space" in run.stderr
    assert str(small) in run.stderr
    # Downloads run side by side, and the one that fails first may not know its path.
    assert (f"the disk of {small}, run `tfbuild cache prune`" in run.stderr) == (full == "cache")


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


def test_a_run_leaves_nothing_in_the_temporary_folder(project, tmp_path):
    (tmp_path / "tmp").mkdir()
    project(requires=["packaging"]).tfbuild("lock", "--py=3.11", env={"TMPDIR": tmp_path / "tmp"})
    assert list(tmp_path.glob("tmp/tfbuild*")) == []
