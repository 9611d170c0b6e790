"""Users' text in a step's variables and commands stays text."""

import random
import shlex
import subprocess

import pytest

from tfbuild.backend.variables import expanding, fill

pytestmark = pytest.mark.quick


def test_only_variables_and_commands_expand_in_a_value():
    chance = random.Random(5)
    pieces = {"${A}": "a b", "$A.": "a b.", "\\$A": "$A", "$(echo ')' \"(\")": ") ("}
    pieces |= {text: text for text in ("'", '"', "`x`", ";", "\n", "*", "$ ", "é", "\\ ", "!", "~")}
    cases = [chance.choices(list(pieces), k=5) for _ in range(200)]
    script = "A='a b'\n" + "\n".join(f"printf '%s\\0' {expanding(''.join(case))}" for case in cases)
    printed = subprocess.check_output(["bash", "-c", script], text=True).split("\0")[:-1]
    assert printed == ["".join(pieces[piece] for piece in case) for case in cases]


def test_placeholders_stay_one_word_and_leave_the_shell_alone():
    filled = fill("ls {package} ${package} #{package} {other}", {"package": "/project/a b;"})
    assert shlex.split(filled) == ["ls", "/project/a b;", "${package}", "{package}", "{other}"]
