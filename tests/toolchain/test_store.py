"""Fetching the toolchain's packages."""

import pytest

from support import serving


@pytest.mark.parametrize("variable", ["TFBUILD_CHANNEL_MIRROR", "CONDA_CHANNEL_ALIAS"])
def test_the_channel_mirror_is_used_and_a_vanished_pin_says_what_to_do(project, tmp_path, variable):
    with serving(tmp_path) as url:
        env = {variable: url, "TFBUILD_CACHE_DIR": tmp_path / "cache"}
        message = project().wheel(env=env, status=1).stderr
    assert f"{url}/conda-forge/linux-64/" in message and "tfbuild lock --upgrade" in message
