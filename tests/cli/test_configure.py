"""`tfbuild configure`."""

import os
import pty
import subprocess

import pytest

from support import TFBUILD, environment

pytestmark = pytest.mark.quick


def test_configure_takes_flags_and_variables(project):
    demo = project()
    demo.tfbuild("configure", "--py=3.12", env={"TFBUILD_ARCH": "arm64"})
    assert demo.tfbuild("wheel", "--dry-run").stdout == "cp312-manylinux_aarch64\n"


def test_configure_asks_on_a_terminal_and_replaces_only_its_own_lines(project):
    demo = project(files={".tfbuildrc.user": "build --copt=-DMINE\n"})
    demo.tfbuild("configure", "--py=3.12", "--cpu-level=x86-64-v3", "--arch=arm64")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"3.1\n3.13\n\n12\ndefault\n")
    command = [*TFBUILD, "configure"]
    subprocess.run(
        command, cwd=demo.folder, env=environment(), stdin=terminal, check=True, timeout=60
    )
    shown = demo.tfbuild("config", "--json").json
    assert (shown["py"], shown["arch"], shown["cuda"]) == (["3.13"], ["aarch64"], ["12"])
    assert (shown["cpu-level"], shown["copt"]) == ([], ["-DMINE"])
