"""This machine's NVIDIA GPUs and driver, if it has any."""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.platforms import host_arch
from tfbuild.util import process
from tfbuild.wheels.elf import is_for_other_cpu

DRIVER_LIBRARY = "libcuda.so.1"
UNIFIED_MEMORY = Path("/dev/nvidia-uvm")
LOAD_UNIFIED_MEMORY = ("nvidia-modprobe", "-u", "-c=0")
_LIBRARY_FOLDERS = (
    "usr/lib/*-linux-gnu",
    "usr/lib64",
    "usr/lib",
    "usr/local/nvidia/lib64",
    "run/opengl-driver/lib",
)
# Under WSL only Windows' own driver works, and it loads the rest from the driver store.
_WSL_DEVICE = "dev/dxg"
_WSL_LIBRARIES = "usr/lib/wsl/lib"
_WSL_STORE = "usr/lib/wsl/drivers"
# libnvidia-container's utility, compute, video and graphics libraries. Each release of the driver
# has further libnvidia-*, so those that are not wanted are named instead.
_LIBRARY = re.compile(
    r"libcuda\.so(\.1)?|lib(cudadebugger|nvcuvid|nvoptix|dxcore|\w+_nvidia"
    r"|nvidia-(?!container|gtk|wfb|wayland|egl-)[\w-]+)\.so[.\d]*"
)
_PROGRAM_FOLDERS = ("usr/bin", "usr/local/nvidia/bin")
_PROGRAMS = ("nvidia-smi", "nvidia-debugdump", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server")


@dataclass(frozen=True)
class Gpu:
    """What a root needs of this machine to use the GPUs."""

    devices: tuple[Path, ...]
    libraries: dict[str, Path]
    programs: dict[str, Path] = field(default_factory=dict)
    folders: dict[str, Path] = field(default_factory=dict)  # by their path in the root


def find_gpu(root: Path = Path("/")) -> Gpu | None:
    """None unless there are both a device and a driver for this CPU."""
    if (root / _WSL_DEVICE).exists():
        devices = [root / _WSL_DEVICE]
        searched = [root / _WSL_LIBRARIES]
        folders = {f"/{_WSL_STORE}": root / _WSL_STORE} if (root / _WSL_STORE).is_dir() else {}
    elif any(root.glob("dev/nvidia[0-9]*")):
        devices = sorted(root.glob("dev/nvidia*"))
        folders = {}
        searched = [folder for each in _LIBRARY_FOLDERS for folder in sorted(root.glob(each))]
    else:
        return None
    driver = next(_usable(folder / DRIVER_LIBRARY for folder in searched), None)
    if driver is None:
        return None
    beside = (path for each in (driver.resolve(), driver) for path in sorted(each.parent.iterdir()))
    libraries = _usable(path for path in beside if _LIBRARY.fullmatch(path.name))
    program_folders = (*(root / folder for folder in _PROGRAM_FOLDERS), driver.parent)
    programs = _usable(folder / name for folder in program_folders for name in _PROGRAMS)
    return Gpu(tuple(devices), _by_name(libraries), _by_name(programs), folders)


def _usable(paths: Iterable[Path]) -> Iterator[Path]:
    """Drivers come with a 32-bit copy of each library."""
    return (path for path in paths if path.is_file() and not is_for_other_cpu(path, host_arch()))


def _by_name(paths: Iterable[Path]) -> dict[str, Path]:
    return {path.name: path.resolve() for path in paths}


def lacks_unified_memory(gpu: Gpu) -> bool:
    """The device appears only when the first CUDA program after a boot has run."""
    names = {device.name for device in gpu.devices}
    return not names & {UNIFIED_MEMORY.name, Path(_WSL_DEVICE).name}


def ready_gpu() -> Gpu | None:
    """Calls the driver's helper as that first program would, which it cannot from a root."""
    gpu = find_gpu()
    name, *arguments = LOAD_UNIFIED_MEMORY
    if gpu and lacks_unified_memory(gpu) and (program := shutil.which(name)):
        process.run([program, *arguments])
        return find_gpu()
    return gpu


def describe_gpu() -> str:
    """What this machine's GPU, or the lack of one, means for tests."""
    if find_gpu():
        return "found; CUDA wheels are tested on it"
    return "none; CUDA wheels are built and imported without one"
