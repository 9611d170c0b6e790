"""How many jobs a machine can take."""

import pytest

from support import write
from tfbuild.resources import available_jobs

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b",
            "sys/fs/cgroup/a/cpu.max": "100000 100000",
            "sys/fs/cgroup/a/b/cpu.max": "max 100000",
        },
        {"proc/self/cgroup": "0::/", "sys/fs/cgroup/memory.max": "2000000000"},
        {
            "proc/self/cgroup": "3:cpu:/",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000",
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_cgroup_limits_bound_the_jobs(tmp_path, files):
    assert available_jobs(write(tmp_path, files)) == 1
