"""The recipe for a CUDA toolkit in NVIDIA's usual layout: bin, include, lib64 and nvvm."""

import os
from pathlib import Path

from tfbuild.errors import UsageError
from tfbuild.toolchain.provenance import WHEELS_FOLDER
from tfbuild.toolchain.recipe_steps import drop, write
from tfbuild.util.trees import walk

_PROFILE = """TOP = {top}
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(TOP)/bin:
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""
_TARGETS = {"x86_64": ("x86_64-linux",), "aarch64": ("sbsa-linux", "aarch64-linux")}
_CCCL_PROFILE = 'SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)\n'


def toolkit(
    folder: Path,
    path: str,
    arch: str,
    native: bool,
    components: tuple[str, ...],
    launcher: str,
    driver_folder: str,
) -> None:
    """Joins conda's compiler to the libraries of NVIDIA's wheels."""
    packaged = next(folder.glob("targets/*"))
    (packaged / "include").rename(folder / "include")
    (folder / "lib64/stubs").mkdir(parents=True)
    (folder / "real").mkdir()
    (packaged / "lib/stubs/libcuda.so").rename(folder / "real/libcuda.so")
    if native:
        for archive in packaged.glob("lib/*.a"):
            if archive.name.startswith(("libculibos", "libnvptxcompiler")):
                archive.rename(folder / "lib64" / archive.name)
    drop(folder, "targets", "share", "bin/nvcc.profile")
    _link_wheels(folder)
    (folder / "lib64/stubs/libcuda.so").symlink_to(f"{driver_folder}/libcuda.so.1")
    if (folder / "include/nvml.h").exists():
        (folder / "lib64/stubs/libnvidia-ml.so").symlink_to(f"{driver_folder}/libnvidia-ml.so.1")
    _link_targets(folder, arch)
    for component in components:
        if not any(component.lower() in file.name.lower() for file in (folder / "lib64").iterdir()):
            raise UsageError(
                f"cuda-library: NVIDIA's cuda-toolkit has no library {component} for {arch}",
                "try cublas, cudart, cufft, curand, cusolver, cusparse, npp, nvjpeg or nvrtc",
            )
    # Builds call $CUDA_HOME/bin/nvcc, which must go through the launcher.
    (folder / "bin/nvcc").rename(folder / "real/nvcc")
    (folder / "real/crt").symlink_to("../bin/crt")
    write(folder / "bin/nvcc", f'#!/bin/bash\nexec -a nvcc {launcher} "$@"\n', 0o755)
    profile = _PROFILE.format(top=path)
    if (folder / "include/cccl").is_dir():
        profile += _CCCL_PROFILE
    write(folder / "real/nvcc.profile", profile)


def _link_targets(folder: Path, arch: str) -> None:
    """NVIDIA's installer keeps the files there, and that is where Meson looks."""
    for name in _TARGETS[arch]:
        target = folder / "targets" / name
        target.mkdir(parents=True)
        (target / "include").symlink_to("../../include")
        (target / "lib").symlink_to("../../lib64")


def _link_wheels(folder: Path) -> None:
    for part, destination in (("include", "include"), ("lib", "lib64")):
        for source in sorted(folder.glob(f"{WHEELS_FOLDER}/nvidia/*/{part}")):
            for name in walk(source, lambda name: name.endswith(".py")):
                stem, versioned, _ = name.partition(".so.")
                for alias in {name, stem + ".so" if versioned else name}:
                    link = folder / destination / alias
                    link.parent.mkdir(parents=True, exist_ok=True)
                    if not os.path.lexists(link):
                        link.symlink_to(os.path.relpath(source / name, link.parent))
