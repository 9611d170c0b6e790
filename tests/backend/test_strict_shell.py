"""A hook or a test command ends at its first failure."""

import subprocess

import pytest

from tfbuild.backend.strict_shell import strict


@pytest.mark.quick
@pytest.mark.parametrize(
    ("script", "fails"),
    [
        ("false\ntrue", True),
        ("false; true", True),
        ("false && true\ntrue", True),
        ("cd / &&\n  false && \\\n true\ntrue", True),
        ("false | tee /dev/null", True),
        ("for x in 1 2; do test $x = 2; done", True),
        ("false || true\ntrue", False),
        ("[ -f /absent ] && false\ncommand -v absent && false\ntrue", False),
        ("yes | head -1\ntrue", False),
        ("false; test $? = 1", False),
        ("set +e\nfalse && true\ntrue", False),
        ("test \"$(echo 'a && b\nc')\" = 'a && b\nc'\ntrue", False),
        ("grep -x 'a && b' <<E\na && b\nE\ntrue", False),
        ("if false && true\nthen false; fi\n# it's a && b\ntrue", False),
    ],
)
def test_a_script_fails_if_any_command_does_that_nothing_allows_to(script, fails):
    assert bool(subprocess.run(["bash", "-c", strict(script)]).returncode) == fails


@pytest.mark.parametrize("name", ["before-all", "before-build", "before-test", "test-command"])
def test_a_first_line_that_fails_ends_the_step(project, name):
    assert "exit status 3" in project().wheel(f"--{name}=(exit 3)\ntrue", status=1).stderr
