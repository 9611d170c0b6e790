"""The Pythons, architectures and C libraries that tfbuild knows. Tags and ids are made here."""

import os
import re
import sys
from dataclasses import dataclass

from tfbuild.errors import UsageError

# To add a Python, name it here; `make pins` then pins it.
PYTHONS = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")
GLIBCS = ("2.17", "2.28", "2.34")
LIBCS = ("glibc", "musl")
MUSL = "1.2"
OLDER_GLIBC = "2.17"  # whose tag `older-tag` adds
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


# By libc: how its wheels' tags begin, and how its GNU triples end.
_POLICIES = {"glibc": "manylinux", "musl": "musllinux"}
_ABIS = {"glibc": "gnu", "musl": "musl"}
# The names that manylinux had before PEP 600, each with its glibc.
LEGACY_POLICIES = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}


@dataclass(frozen=True)
class Libc:
    """A C library, and the oldest release of it that a wheel runs on."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def policy(self) -> str:
        """Such as manylinux_2_28."""
        return f"{_POLICIES[self.name]}_{self.version.replace('.', '_')}"

    @property
    def legacy_policy(self) -> str | None:
        """Such as manylinux2014, for the three releases that have such a name."""
        names = (name for name, version in LEGACY_POLICIES.items() if version == self.version)
        return next(names, None)


@dataclass(frozen=True)
class Platform:
    """What a wheel's platform tag says: an architecture and a C library."""

    arch: str
    libc: Libc

    @property
    def cpu(self) -> Cpu:
        return CPUS[self.arch]

    @property
    def tag(self) -> str:
        return f"{self.libc.policy}_{self.arch}"

    @property
    def is_musl(self) -> bool:
        return self.libc.name == "musl"

    @property
    def installable_tags(self) -> list[str]:
        """The platform tags of the wheels that such a machine takes, best first."""
        major, newest = version_tuple(self.libc.version)
        oldest = 0 if self.is_musl else 5
        names: list[str] = []
        for minor in range(newest, oldest - 1, -1):
            libc = Libc(self.libc.name, f"{major}.{minor}")
            names += filter(None, (libc.policy, libc.legacy_policy))
        return [f"{name}_{self.arch}" for name in (*names, "linux")]

    @property
    def with_older_tag(self) -> str:
        """The end of the name of a wheel that has the older glibc's tag too."""
        return ".".join(dict.fromkeys((manylinux(self.arch, OLDER_GLIBC).tag, self.tag)))

    def triple(self, vendor: str = "conda") -> str:
        """The GNU triple. conda-forge's compilers have the default vendor."""
        return f"{self.arch}-{vendor}-linux-{_ABIS[self.libc.name]}"

    def is_cross(self, host: str) -> bool:
        """Whether the build tools of such a host, which run on glibc, are for another platform."""
        return self.arch != host or self.is_musl

    def is_emulated(self, host: str) -> bool:
        """Whether its programs need an emulator on such a host."""
        return self.arch != host

    def for_tools(self, arch: str) -> "Platform":
        """The platform that build tools run on, on this architecture, to build for this one."""
        glibc = TOOLS_GLIBC if self.is_musl else self.libc.version
        return manylinux(arch, max(glibc, TOOLS_GLIBC, key=version_tuple))

    def for_python(self, host: str) -> "Platform":
        """The platform of a Python that runs on the host, without emulation, to build for this."""
        return musllinux(host) if self.is_musl else self.for_tools(host)


def manylinux(arch: str, glibc: str) -> Platform:
    return Platform(arch, Libc("glibc", glibc))


def musllinux(arch: str, musl: str = MUSL) -> Platform:
    return Platform(arch, Libc("musl", musl))


def platform_of(tag: str) -> Platform | None:
    """None for a platform tag that is neither manylinux nor musllinux."""
    if on_musl := re.fullmatch(r"musllinux_(\d+)_(\d+)_(\w+)", tag):
        return musllinux(on_musl[3], f"{on_musl[1]}.{on_musl[2]}")
    if modern := re.fullmatch(r"manylinux_(\d+)_(\d+)_(\w+)", tag):
        return manylinux(modern[3], f"{modern[1]}.{modern[2]}")
    name, _, arch = tag.partition("_")
    return manylinux(arch, LEGACY_POLICIES[name]) if name in LEGACY_POLICIES else None


def target_id(abi: str, arch: str, libc: str = "glibc", variant: str = "") -> str:
    """As cibuildwheel's identifiers are, such as cp311-manylinux_x86_64."""
    plain = f"{abi}-{_POLICIES[libc]}_{arch}"
    return f"{plain}-{variant}" if variant else plain


def parse_target_id(text: str) -> tuple[str, str]:
    """The ABI tag, and a name for all targets that differ from this one only in their Python.

    That name is such as x86_64-cu12, or musllinux_x86_64.
    """
    abi, _, rest = text.partition("-")
    return abi, rest.removeprefix("manylinux_")


def host_arch() -> str:
    """This machine's architecture. Refuses a machine that tfbuild cannot build on."""
    machine = os.uname().machine
    if sys.platform != "linux" or machine not in CPUS:
        raise UsageError(
            f"tfbuild cannot build on {sys.platform} {machine}",
            "use Linux on x86_64 or ARM64; a virtual machine will do",
        )
    return machine
