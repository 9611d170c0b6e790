"""This machine's NVIDIA GPUs and driver, if it has any."""

from dataclasses import dataclass
from pathlib import Path

_LIBRARY_FOLDERS = (
    "usr/lib/*-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "usr/lib/wsl/lib",
    "usr/local/nvidia/lib64",
)
_LIBRARIES = ("libcuda.so.1", "libnvidia-*.so.*", "libdxcore.so")


@dataclass(frozen=True)
class Gpu:
    """The device files and driver libraries that a root needs to use the GPUs."""

    devices: tuple[Path, ...]
    libraries: dict[str, Path]


def find_gpu(root: Path = Path("/")) -> Gpu | None:
    """None unless there are both a device and a driver."""
    if not any(root.glob("dev/nvidia[0-9]*")) and not (root / "dev/dxg").exists():
        return None
    devices = (*sorted(root.glob("dev/nvidia*")), *root.glob("dev/dxg"))
    drivers = (path for folder in _LIBRARY_FOLDERS for path in root.glob(f"{folder}/libcuda.so.1"))
    driver = next(drivers, None)
    if driver is None:
        return None
    folders = (driver.resolve().parent, driver.parent)
    found = (path for folder in folders for pattern in _LIBRARIES for path in folder.glob(pattern))
    return Gpu(devices, {path.name: path.resolve() for path in found if path.is_file()})


def describe_gpu() -> str:
    """What this machine's GPU, or the lack of one, means for tests."""
    if find_gpu():
        return "found; CUDA wheels are tested on it"
    return "none; CUDA wheels are built and imported without one"
