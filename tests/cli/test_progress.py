"""Long steps show life."""

import os
import pty
import subprocess

import pytest

from servers import wait_until
from support import TFBUILD, environment
from tfbuild.cli.progress import progress
from tfbuild.steps.workspace.live_output import following
from tfbuild.util import events


@pytest.mark.quick
def test_a_log_gets_a_line_now_and_then_with_the_latest_whole_line(tmp_path, capsys):
    log = tmp_path / "log"
    log.write_text("of an earlier command\n")
    said = []

    def has_said(text):
        said.append(capsys.readouterr().err)
        return text in "".join(said)

    with progress(False, 0.05), events.activity("demo", "build"), following(log, "demo"):
        wait_until(lambda: has_said("demo: build, "))
        with log.open("a") as file:
            file.write("first\n\x1b[2Jget https://me:made-up@example.org\nhalf a li")
        wait_until(lambda: has_said("s: get https://"))
    assert not any(word in "".join(said) for word in ("earlier", "made-up", "half", "\x1b"))


def test_verbose_shows_all_that_builds_and_tests_print(project):
    demo = project("echo compiling $((1 + 1)); module demo.c")
    flags = (
        "--test-command=printf $API_TOKEN.tested",
        "--environment-pass=API_TOKEN",
        "--no-cache",
    )
    said = demo.wheel("-v", *flags, env={"API_TOKEN": "hunter2"}).stderr
    assert "x86_64| compiling 2\n" in said and "x86_64| ****.tested\n" in said


def test_a_terminal_shows_the_latest_line_while_the_step_runs(project):
    demo = project("echo compiling $((1 + 1)); sleep 600")
    reader, terminal = pty.openpty()
    command = [*TFBUILD, "wheel", "--py=3.11"]
    env = environment(TERM="xterm", COLUMNS=100)
    with subprocess.Popen(command, cwd=demo.folder, stderr=terminal, env=env) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"compiling 2" not in shown:
                shown += os.read(reader, 1 << 16)
            assert process.poll() is None
        finally:
            process.terminate()
    os.close(reader)
