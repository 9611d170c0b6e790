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
    devices: tuple[Path, ...]
    libraries: dict[str, Path]


def find_gpu(root: Path = Path("/")) -> Gpu | None:
    if not any(root.glob("dev/nvidia[0-9]*")) and not (root / "dev/dxg").exists():
        return None
    devices = (*sorted(root.glob("dev/nvidia*")), *root.glob("dev/dxg"))
    for driver in (
        path for folder in _LIBRARY_FOLDERS for path in root.glob(f"{folder}/libcuda.so.1")
    ):
        folders = (driver.resolve().parent, driver.parent)
        found = (
            path for folder in folders for pattern in _LIBRARIES for path in folder.glob(pattern)
        )
        return Gpu(devices, {path.name: path.resolve() for path in found if path.is_file()})
    return None


def describe_gpu() -> str:
    """What this machine's GPU, or the lack of one, means for tests."""
    if find_gpu():
        return "found; CUDA wheels are tested on it"
    return "none; CUDA wheels are built and imported without one"
