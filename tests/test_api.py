"""Every name that docs/api.md calls public is there."""

import importlib
import re

import pytest

from support import REPOSITORY

pytestmark = pytest.mark.quick

PAGE = (REPOSITORY / "docs/api.md").read_text()
ROWS = dict(re.findall(r"^\| `(tfbuild[\w.]*)` \| (.*) \|$", PAGE, re.MULTILINE))


@pytest.mark.parametrize("module", ROWS)
def test_a_public_modules_names_can_be_imported(module):
    names = re.findall(r"`([\w.]+)`", ROWS[module])
    assert names
    for name in names:
        value = importlib.import_module(module)
        for attribute in name.split("."):
            value = getattr(value, attribute)
