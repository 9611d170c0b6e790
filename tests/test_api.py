"""Every name that docs/api.md calls public is there, and takes the arguments that it was released with."""

import importlib
import inspect
import json
import operator
import re

import pytest

from support import REPOSITORY

pytestmark = pytest.mark.quick

PAGE = (REPOSITORY / "docs/api.md").read_text()
NAMES = [
    f"{module}:{name}"
    for module, names in re.findall(r"^\| `(tfbuild[\w.]*)` \| (.*) \|$", PAGE, re.MULTILINE)
    for name in re.findall(r"`([\w.]+)`", names)
]
# As `parameters_of` gave them at each name's release. Settings are passed by keyword.
RELEASED = json.loads((REPOSITORY / "tests/released_api.json").read_text())


def parameters_of(name):
    """None for a constant. An optional parameter ends in `=`; a `*` begins the keyword-only ones."""
    module, _, attribute = name.partition(":")
    value = operator.attrgetter(attribute)(importlib.import_module(module))
    if not inspect.isfunction(inspect.unwrap(value)) and not inspect.isclass(value):
        return None
    parameters = inspect.signature(value).parameters.values()
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else 0)
        for each in parameters
    ]
    return str(inspect.Signature(bare)).strip("()").replace("=0", "=")


def split(parameters):
    positional, _, keywords = parameters.partition("*")
    return re.findall(r"\w+=?", positional), set(re.findall(r"\w+=?", keywords))


def test_the_page_lists_every_released_name():
    assert sorted(NAMES) == sorted(RELEASED)


@pytest.mark.parametrize("name", NAMES)
def test_a_call_that_worked_still_works(name):
    now = parameters_of(name)
    if RELEASED[name] is None:
        assert now is None
        return
    old_positional, old_keywords = split(RELEASED[name])
    positional, keywords = split(now)
    assert positional[: len(old_positional)] == old_positional
    assert old_keywords <= {*positional, *keywords}
    added = [*positional[len(old_positional) :], *(keywords - old_keywords)]
    assert [parameter for parameter in added if not parameter.endswith("=")] == []
