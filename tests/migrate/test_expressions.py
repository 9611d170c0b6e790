"""GitHub's expressions and matrices."""

import contextlib
import random

import pytest

from github import Expression, as_text
from tfbuild.migrate.expressions import Unknown, evaluate, expand, holds
from tfbuild.migrate.matrices import matrix_rows

pytestmark = pytest.mark.quick
CONTEXTS = {"matrix": {"os": "Linux", "empty": "", "pair": ["a", "b"]}}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${{ matrix.missing || 'it''s' }} ${{matrix.pair[1]}}", "it's b"),
        ("${{ matrix.os == 'linux' && format('{0}-*', matrix['os']) || null }}", "Linux-*"),
        ("${{ !endsWith(matrix.os, 'UX') }} ${{ contains(matrix.pair, 'b') }}", "false true"),
        ("${{ matrix.empty && secrets.TOKEN }}.${{ '}}' }}", ".}}"),
    ],
)
def test_values(text, value):
    assert expand(text, CONTEXTS) == value


def test_what_only_a_run_knows_has_no_value_and_rules_no_step_out():
    with pytest.raises(Unknown):
        expand("${{ secrets.TOKEN || 'none' }}", CONTEXTS)
    assert holds("steps.a.outputs.b == 'c'", CONTEXTS)
    assert not holds("${{ always() && matrix.os == 'macOS' }}", CONTEXTS)


def test_random_expressions_mean_what_the_tests_own_reader_says():
    chance = random.Random(1)

    def made_up(depth):
        if depth == 0:
            return chance.choice(
                ["matrix.os", "matrix.empty", "matrix.no", "'linux'", "true", "null"]
            )
        form = chance.choice(
            ["({} && {})", "{} || {}", "({}) == ({})", "!({}) && {}", "({}) != ({})"]
        )
        return form.format(f"({made_up(depth - 1)})", f"({made_up(chance.randrange(depth))})")

    for _ in range(500):
        text = made_up(3)
        assert as_text(evaluate(text, CONTEXTS)) == as_text(Expression(text, CONTEXTS).value), text


def test_any_text_has_a_value_or_is_unknown():
    chance = random.Random(2)
    pieces = [
        *"()[].,!'",
        "&&",
        "==",
        "matrix",
        "pair",
        "0",
        "format",
        "join",
        "fromJSON",
        "'{9}'",
        " ",
    ]
    known = 0
    for _ in range(5000):
        with contextlib.suppress(Unknown):
            expand("${{" + "".join(chance.choices(pieces, k=chance.randrange(9))) + "}}", CONTEXTS)
            known += 1
    assert known


def test_include_extends_the_rows_that_it_fits_and_adds_the_rest():
    matrix = {
        "os": ["linux", "mac"],
        "cpu": ["x", "arm"],
        "exclude": [{"os": "mac", "cpu": "x"}],
        "include": [
            {"libc": "gnu"},
            {"cpu": "arm", "libc": "musl"},
            {"os": "win"},
            {"os": "win", "cpu": "x"},
        ],
    }
    assert [tuple(row.values()) for row in matrix_rows(matrix)] == [
        ("linux", "x", "gnu"),
        ("linux", "arm", "musl"),
        ("mac", "arm", "musl"),
        ("win",),
        ("win", "x"),
    ]
