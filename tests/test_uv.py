"""What is made of uv's errors."""

import pytest

from tfbuild import uv
from tfbuild.network import Network

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("complaint", "hint"),
    [("failed to write: No space left on device (os error 28)", "cache prune"), ("it broke", None)],
)
def test_an_install_is_not_blamed_on_the_index_without_cause(complaint, hint):
    given = uv.client_error("install it", complaint, Network()).hint
    assert hint in given if hint else given == ""
