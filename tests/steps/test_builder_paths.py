"""Looking for the builder's paths in a binary of any size."""

import subprocess
import sys

import pytest

SCAN = """
import sys
from pathlib import Path
from tfbuild.steps.repair.builder_paths import _named_paths
print(*set(_named_paths(Path(sys.argv[1]), {"/usr/local"})))
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.quick
def test_a_huge_file_is_searched_whole_in_little_memory(tmp_path):
    with (tmp_path / "module").open("wb") as file:
        file.seek((1 << 28) - 15)  # across two windows
        file.write(b"/usr/local/share/data\0")
    output = subprocess.check_output([sys.executable, "-c", SCAN, tmp_path / "module"], text=True)
    found, kilobytes = output.split()
    assert found == "/usr/local/share/data" and int(kilobytes) < 150_000
