"""Help, the version and completion."""

import re
import subprocess
import sys

import pytest

import tfbuild as package
from support import tfbuild
from tfbuild.cli import COMMANDS

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "command", [*COMMANDS, "image build", "image context", "image push", "image pin", "cache prune"]
)
def test_each_commands_help_has_an_example(command):
    assert f"Example: tfbuild {command}" in tfbuild(*command.split(), "--help").stdout


def test_version_is_printed():
    assert package.__version__ in tfbuild("--version").stdout


def test_a_shell_can_complete_a_flag():
    env = {
        "_TFBUILD_COMPLETE": "bash_complete",
        "COMP_WORDS": "tfbuild wheel --test-co",
        "COMP_CWORD": 2,
    }
    assert tfbuild(env=env).stdout == "plain,--test-command\n"


def test_help_loads_no_command():
    code = "import sys, tfbuild.cli as c; c.root.main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = (
        subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split()
    )
    assert [name for name in loaded if name.startswith("tfbuild")] == ["tfbuild", "tfbuild.cli"]


def test_the_short_help_of_wheel_fits_a_screen_and_the_long_one_has_all():
    short = tfbuild("wheel", "-h", env={"COLUMNS": 80}).stdout
    long = tfbuild("wheel", "--help").stdout
    assert len(short.splitlines()) < 24 and max(map(len, short.splitlines())) <= 80
    options = re.findall(r"^  (-\S+(?: \S+)*)  ", short, re.MULTILINE)
    assert len(options) > 10 and all(f"  {option}" in long for option in options)
    assert "--emulated-cpu" in long and "--emulated-cpu" not in short
