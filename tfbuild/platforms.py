"""The Pythons, architectures and glibc versions that tfbuild knows."""

import os
import sys
from dataclasses import dataclass

from tfbuild.errors import UsageError

# To add a Python, name it here; `make pins` then pins it.
PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")
GLIBCS = ("2.17", "2.28", "2.34")
# The emulator needs this much, so build tools never run on less.
TOOLS_GLIBC = "2.28"


@dataclass(frozen=True)
class Cpu:
    """An architecture, and what other programs call it."""

    conda_subdir: str
    ldconfig_name: str
    aliases: tuple[str, ...]
    level_prefix: str  # begins each of its `cpu-level` values
    own_flags: str  # a regular expression for compiler flags that no other CPU takes
    loader: str = ""  # the dynamic loader, if programs look for it in /lib and not /lib64


CPUS = {
    "x86_64": Cpu(
        conda_subdir="linux-64",
        ldconfig_name="x86-64",
        aliases=("amd64", "x64", "x86-64"),
        level_prefix="x86",
        own_flags=r"-m(no-)?(s?sse|avx|fma$|f16c|bmi|mmx|popcnt|aes|pclmul|amx|fpmath=|32$|64$)"
        r"|-m(arch|tune)=(x86-64|core|nocona|nehalem|\w+(well|lake|bridge|rapids)|znver)",
    ),
    "aarch64": Cpu(
        conda_subdir="linux-aarch64",
        ldconfig_name="AArch64",
        aliases=("arm64",),
        level_prefix="armv",
        own_flags=r"-march=armv|-mcpu=|-mtune=(cortex|neoverse)|-m(no-)?outline-atomics"
        r"|-mbranch-protection|-msve-|-mfix-cortex",
        loader="ld-linux-aarch64.so.1",
    ),
}
ARCH_ALIASES = {alias: arch for arch, cpu in CPUS.items() for alias in cpu.aliases}


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


@dataclass(frozen=True)
class Python:
    """A CPython version and ABI."""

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


# before-all serves every Python, so it cannot depend on which are being built.
BEFORE_ALL_PYTHON = Python("3.11")


@dataclass(frozen=True)
class Platform:
    """What a manylinux tag says: an architecture and the oldest glibc."""

    arch: str
    glibc: str

    @property
    def tag(self) -> str:
        return f"manylinux_{self.glibc.replace('.', '_')}_{self.arch}"

    @property
    def triple(self) -> str:
        """The GNU triple of conda-forge's compilers."""
        return f"{self.arch}-conda-linux-gnu"

    @property
    def cpu(self) -> Cpu:
        return CPUS[self.arch]


def tools_platform(arch: str, glibc: str) -> Platform:
    """The platform that build tools run on, when they build for `glibc`."""
    return Platform(arch, max(glibc, TOOLS_GLIBC, key=version_tuple))


def host_arch() -> str:
    """This machine's architecture. Refuses a machine that tfbuild cannot build on."""
    machine = os.uname().machine
    if sys.platform != "linux" or machine not in CPUS:
        raise UsageError(
            f"tfbuild cannot build on {sys.platform} {machine}",
            "use Linux on x86_64 or ARM64; a virtual machine will do",
        )
    return machine
