"""Packing a wheel."""

import os
import subprocess
import sys
import zipfile

import pytest

from support import write
from tfbuild.wheels import pack


@pytest.mark.slow
@pytest.mark.long
def test_a_member_past_the_zip64_limit_is_packed_in_bounded_memory(tmp_path):
    tree = write(tmp_path / "tree", {"demo-1.dist-info/METADATA": "", "large": ""})
    os.truncate(tree / "large", zipfile.ZIP64_LIMIT + 1000)
    limited = 'ulimit -v 300000 && exec "$@"'
    subprocess.run(
        [
            "sh",
            "-c",
            limited,
            "-",
            sys.executable,
            "-I",
            pack.__file__,
            tree,
            tmp_path / "w.whl",
            "0",
        ],
        check=True,
    )
    with zipfile.ZipFile(tmp_path / "w.whl") as archive:
        assert archive.getinfo("large").file_size == zipfile.ZIP64_LIMIT + 1000
        assert archive.testzip() is None
