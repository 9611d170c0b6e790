"""Dependency groups."""

import pytest

from tfbuild.errors import UsageError
from tfbuild.project.groups import resolve_group

pytestmark = pytest.mark.quick


def test_includes_are_expanded_in_place_however_their_names_are_spelled():
    groups = {"test": ["a", {"include-group": "In_ner"}, "c"], "in-ner": ["b >= 1"], "broken": 1}
    assert resolve_group(groups, "Test") == ["a", "b>=1", "c"]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"include-group": "test"}], "test includes itself"),
        ([{"include-group": "absent"}], "no dependency group absent"),
        ([{"include": "test"}], "Invalid dependency group item"),
        (["a b"], "dependency group test: Expected"),
        ("a", "rather than a list"),
    ],
)
def test_a_bad_group_is_named(entries, message):
    with pytest.raises(UsageError, match=message):
        resolve_group({"test": entries}, "test")
