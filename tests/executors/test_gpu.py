"""Finding a GPU's devices and driver."""

import pytest

from support import write
from tfbuild.executors.gpu import find_gpu

pytestmark = pytest.mark.quick


def test_a_gpus_devices_and_driver_are_found(tmp_path):
    assert find_gpu(tmp_path) is None
    names = (
        "dev/nvidia0",
        "dev/nvidiactl",
        "usr/lib64/libcuda.so.580.1",
        "usr/lib64/libnvidia-nvvm.so.4",
        "usr/lib64/libc.so.6",
    )
    write(tmp_path, dict.fromkeys(names, ""))
    (tmp_path / "usr/lib64/libcuda.so.1").symlink_to("libcuda.so.580.1")
    gpu = find_gpu(tmp_path)
    assert [device.name for device in gpu.devices] == ["nvidia0", "nvidiactl"]
    assert {name: path.name for name, path in gpu.libraries.items()} == {
        "libcuda.so.1": "libcuda.so.580.1",
        "libnvidia-nvvm.so.4": "libnvidia-nvvm.so.4",
    }
