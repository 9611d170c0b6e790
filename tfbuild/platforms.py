"""The Pythons, architectures and glibc versions that tfbuild knows."""

import os
import sys
from dataclasses import dataclass

from tfbuild.errors import UsageError

# To add a Python, name it here; `make pins` then pins it.
PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")
GLIBCS = ("2.17", "2.28", "2.34")
CONDA_SUBDIRS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
ARCH_ALIASES = {"amd64": "x86_64", "x64": "x86_64", "x86-64": "x86_64", "arm64": "aarch64"}


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


@dataclass(frozen=True)
class Python:
    name: str  # 3.14t

    @property
    def version(self) -> str:
        return self.name.removesuffix("t")

    @property
    def free_threaded(self) -> bool:
        return self.name.endswith("t")

    @property
    def abi(self) -> str:
        return "cp" + self.name.replace(".", "")

    @property
    def site_packages(self) -> str:
        return f"lib/python{self.name}/site-packages"


@dataclass(frozen=True)
class Platform:
    arch: str
    glibc: str

    @property
    def tag(self) -> str:
        return f"manylinux_{self.glibc.replace('.', '_')}_{self.arch}"

    @property
    def triple(self) -> str:
        return f"{self.arch}-conda-linux-gnu"

    @property
    def subdir(self) -> str:
        return CONDA_SUBDIRS[self.arch]


def host_arch() -> str:
    machine = os.uname().machine
    if sys.platform != "linux" or machine not in CONDA_SUBDIRS:
        raise UsageError(
            f"tfbuild cannot build on {sys.platform} {machine}",
            "use Linux on x86_64 or ARM64; a virtual machine will do",
        )
    return machine
