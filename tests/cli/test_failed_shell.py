"""`tfbuild run --failed`."""

import shlex

import pytest

FAILING = 'touch /tmp/left; test -f /tmp/mended && echo "works with $WORD"'


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("module demo.c", [f"--before-all={FAILING}", "--before-all-files=."]),
        ("module demo.c", [f"--before-build={FAILING}"]),
        (f"rm -r /tmp/out; {FAILING} || exit 1; mkdir /tmp/out; module demo.c", []),
        ("module demo.c", [f"--test-command=python -c 'import demo'; {FAILING}"]),
    ],
    ids=["before-all", "before-build", "backend", "tests"],
)
def test_the_shell_has_what_the_step_left_and_can_run_it_again(project, script, flags):
    demo = project(script)
    said = demo.wheel(*flags, "--environment=WORD=flags", "-o", "elsewhere", status=1).stderr
    (command,) = (line.partition(": ")[2] for line in said.splitlines() if "what it left" in line)
    shell = shlex.split(command)[1:]
    demo.tfbuild(*shell, input="test -f /tmp/left && ! again && touch /tmp/mended")
    assert "works with flags" in demo.tfbuild("run", "--failed", "again").stdout


def test_a_later_run_drops_what_an_earlier_one_left(project):
    demo = project()
    demo.wheel("--before-build=false", status=1)
    assert (
        "pass --only with one of" in demo.tfbuild("run", "--failed", "--py=3.12", status=2).stderr
    )
    demo.wheel()
    assert "no step failed" in demo.tfbuild("run", "--failed", status=2).stderr
