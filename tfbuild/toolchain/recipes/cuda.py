"""The recipe for a CUDA toolkit in NVIDIA's usual layout: bin, include, lib64 and nvvm."""

import os
from pathlib import Path

from tfbuild.errors import UsageError
from tfbuild.toolchain import paths
from tfbuild.toolchain.recipes.common import drop, write
from tfbuild.trees import walk

WHEELS_FOLDER = "wheels"
_PROFILE = f"""TOP = {paths.CUDA}
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(TOP)/bin:
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64/stubs" "-L$(TOP)/lib64"
"""
_CCCL_PROFILE = 'SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)\n'


def toolkit(folder: Path, arch: str, host: str, components: tuple[str, ...]) -> None:
    packaged = next(folder.glob("targets/*"))
    (packaged / "include").rename(folder / "include")
    (folder / "lib64/stubs").mkdir(parents=True)
    (folder / "real").mkdir()
    (packaged / "lib/stubs/libcuda.so").rename(folder / "real/libcuda.so")
    (folder / "lib64/stubs/libcuda.so").symlink_to(f"{paths.DRIVER}/libcuda.so.1")
    if arch == host:
        for archive in packaged.glob("lib/*.a"):
            if archive.name.startswith(("libculibos", "libnvptxcompiler")):
                archive.rename(folder / "lib64" / archive.name)
    drop(folder, "targets", "share", "bin/nvcc.profile")
    _link_wheels(folder)
    for component in components:
        if not any(component.lower() in path.name.lower() for path in (folder / "lib64").iterdir()):
            raise UsageError(
                f"cuda-library: NVIDIA's cuda-toolkit has no library {component} for {arch}",
                "try cublas, cudart, cufft, curand, cusolver, cusparse, npp, nvjpeg or nvrtc",
            )
    # Builds call $CUDA_HOME/bin/nvcc, which must go through the launcher.
    (folder / "bin/nvcc").rename(folder / "real/nvcc")
    (folder / "real/crt").symlink_to("../bin/crt")
    write(folder / "bin/nvcc", f'#!/bin/sh\nexec {paths.DEVTOOLSET}/libexec/nvcc "$@"\n', 0o755)
    write(
        folder / "real/nvcc.profile", _PROFILE + _CCCL_PROFILE * (folder / "include/cccl").is_dir()
    )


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
