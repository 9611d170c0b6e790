"""A hook or a test command ends at its first failure."""

import random
import subprocess

import pytest

from tfbuild.steps.workspace.strict_shell import strict


@pytest.mark.quick
@pytest.mark.parametrize(
    ("script", "fails"),
    [
        ("false\ntrue", True),
        ("false; true", True),
        ("false && true\ntrue", True),
        ("cd / &&\n  false && \\\n true\ntrue", True),
        ("false && echo 'a; b'  # it's a comment\ntrue", True),
        ("false && true; true", True),
        ("true && for x in 1; do true; done; true && (true; true); true", False),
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


@pytest.mark.quick
def test_a_script_without_a_failure_does_what_it_did():
    rng = random.Random(29)
    commands = (
        *("echo a", "echo 'b; c && d'", 'echo "e\\"\n&& f"', "echo $(echo g && echo h; echo i)"),
        *("if true && true; then echo j; fi", "for x in 1 2\ndo echo $x && echo k\ndone"),
        *("{ echo l && echo m; }", "(echo n\necho o)", "case a in\na) echo p && echo q;; esac"),
        *("echo \\#r\\;", "echo s | sort", "echo ${#HOME} `echo t; echo u`", "x=(v\nw)"),
    )
    joints = (" && ", " &&\n", "; ", "\n", " && \\\n", " # it's && so\n", " || ")
    for _ in range(150):
        script = "".join(rng.choice(commands) + rng.choice(joints) for _ in range(4)) + "echo end"
        before, after = (
            subprocess.check_output(["bash", "-c", s]) for s in (script, strict(script))
        )
        assert before == after, script
