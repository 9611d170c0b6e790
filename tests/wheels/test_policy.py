"""What each tag allows."""

import pytest

from tfbuild.platforms import manylinux
from tfbuild.wheels.policy import policy_for

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("arch", "glibc", "version", "allowed"),
    [
        ("aarch64", "2.17", "GLIBC_2.18", True),
        ("x86_64", "2.17", "GLIBC_2.18", False),
        ("aarch64", "2.17", "GLIBC_2.22", False),
        ("x86_64", "2.30", "GLIBC_2.30", True),  # auditwheel has no policy for this one
        ("x86_64", "2.30", "GLIBC_2.31", False),
    ],
)
def test_a_glibc_version_is_allowed_as_auditwheel_says_for_the_architecture(
    arch, glibc, version, allowed
):
    assert policy_for(manylinux(arch, glibc)).allows_version("libc.so.6", version) == allowed
