"""What a manylinux or musllinux tag allows, from auditwheel's policy files."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources
from typing import Any

from tfbuild.platforms import GLIBCS, Platform, manylinux, version_tuple
from tfbuild.wheels import musl
from tfbuild.wheels.elf import Elf, Import

_LOADER = re.compile(r"ld-linux.*|ld64\.so\.\d")
_DRIVER = re.compile(r"lib(cuda|nvcuvid|nvoptix|nvidia-[\w-]+)\.so(\.[\d.]+)?")
_DRIVER_SYMBOLS = {"libcuda.so.1": r"cu[A-Z]", "libnvidia-ml.so.1": r"nvml[A-Z]"}
_DESKTOP = re.compile(r"lib(X11|Xext|Xrender|ICE|SM|GL|g(lib|object|thread)-2\.0)\.so\.\d")
# auditwheel adds a hash to the name of what it bundles.
_MUSL_ONLY = re.compile(r"(libc(-[0-9a-f]{8})?(\.musl-\w+)?|ld-musl-[\w-]+)\.so(\.[\d.]+)?")
_SYSTEM_ONLY = re.compile(r"lib(c|stdc\+\+|cuda|nvidia-ml)(-[0-9a-f]{8})?\.so(\.[\d.]+)?")
# The tag allows these, but only an old release of each. A wheel that needs a newer one bundles it,
# together with the rest of its group, whose members share state.
_REPLACEABLE = (
    ("libz.so.1",),
    ("libatomic.so.1",),
    ("libexpat.so.1",),
    ("libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0"),
)
# The tags allow these too, but slim images lack them, so they are always bundled.
NOT_IN_SLIM_IMAGES = ("libatomic.so.1", "libexpat.so.1")
LIBPYTHON = re.compile(r"libpython3(\.\d+\w*)?\.so(\.[\d.]+)?")


def is_driver(library: str) -> bool:
    """Whether the library is part of NVIDIA's driver, which is never bundled."""
    return bool(_DRIVER.fullmatch(library))


def driver_symbols(library: str, names: set[str]) -> set[str]:
    """Those of `names` that this library of the driver defines. Its symbols have no versions."""
    pattern = _DRIVER_SYMBOLS.get(library)
    return {name for name in names if pattern and re.match(pattern, name)}


def is_desktop(library: str) -> bool:
    """Whether it is one of the X11, GL and glib libraries that the tags allow."""
    return bool(_DESKTOP.fullmatch(library))


def replaceable_group(library: str) -> tuple[str, ...]:
    """Empty for a library that must be the system's own."""
    return next((group for group in _REPLACEABLE if library in group), ())


def pattern_matches(pattern: str, library: str) -> bool:
    """`libfoo.so` also stands for `libfoo.so.5`."""
    return fnmatchcase(library, pattern) or fnmatchcase(library, pattern + ".*")


@dataclass(frozen=True)
class Policy:
    """The system libraries and symbol versions that a wheel may use."""

    platform: Platform
    libraries: frozenset[str]
    versions: frozenset[str]
    families: frozenset[str]
    forbidden: dict[str, list[str]]

    def allows_library(self, library: str) -> bool:
        own = musl.LIBC if self.platform.is_musl else _LOADER
        return library in self.libraries or bool(own.fullmatch(library))

    def is_of_other_libc(self, library: str) -> bool:
        """No bundling helps with such a library: a process can have only one libc."""
        if self.platform.is_musl:
            return bool(musl.GLIBC_LIBRARY.fullmatch(library))
        return library != "libc.so" and bool(musl.LIBC.fullmatch(library))

    def is_system_only(self, file_name: str) -> bool:
        """Whether a second copy of it in a process can crash that."""
        return bool((_MUSL_ONLY if self.platform.is_musl else _SYSTEM_ONLY).fullmatch(file_name))

    @property
    def always_loaded(self) -> tuple[str, ...]:
        """The libraries that every Python process has."""
        if self.platform.is_musl:
            return ("libc.so",)
        return ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "libutil.so.1")

    def allows_version(self, library: str, version: str) -> bool:
        family, _, number = version.partition("_")
        if not self.allows_library(library) or family not in self.families:
            return True
        if version in self.versions:
            return True
        # auditwheel has no policy for some releases of glibc.
        if family == "GLIBC" and re.fullmatch(r"\d{1,9}(\.\d{1,9})*", number):
            return version_tuple(number)[:2] <= version_tuple(self.platform.libc.version)
        return False

    def too_new_versions(self, elf: Elf) -> list[tuple[str, str]]:
        """The (library, version) pairs that the file needs and the tag does not allow."""
        return [pair for pair in elf.versions if not self.allows_version(*pair)]

    def too_new_imports(self, elf: Elf) -> list[Import]:
        """The symbols of those versions."""
        versions = self.too_new_versions(elf)
        return [symbol for symbol in elf.imports if (symbol.library, symbol.version) in versions]

    def forbidden_imports(self, elf: Elf, library: str) -> list[str]:
        """The symbols that only some builds of the library export."""
        forbidden = self.forbidden.get(library, ())
        return [symbol.name for symbol in elf.imports if symbol.name in forbidden]


@cache
def _policies(family: str) -> list[tuple[tuple[int, ...], Any]]:
    entries = json.loads(
        resources.files("auditwheel").joinpath(f"policy/{family}-policy.json").read_text()
    )
    named = (entry for entry in entries if entry["name"].startswith(f"{family}_"))
    return [(tuple(map(int, each["name"].split("_")[1:])), each) for each in named]


@cache
def policy_for(platform: Platform) -> Policy | None:
    """The newest policy that the platform's libc meets."""
    fitting = [
        (version, entry)
        for version, entry in _policies(platform.tag.partition("_")[0])
        if version <= version_tuple(platform.libc.version)
        and platform.arch in entry["symbol_versions"]
    ]
    if not fitting:
        return None
    entry = max(fitting, key=lambda pair: pair[0])[1]
    families = entry["symbol_versions"][platform.arch]
    versions = frozenset(f"{name}_{each}" for name, numbers in families.items() for each in numbers)
    libraries = frozenset(entry["lib_whitelist"])
    return Policy(platform, libraries, versions, frozenset(families), entry["blacklist"])


def build_policy(platform: Platform) -> Policy:
    """The policy of a platform that tfbuild builds for."""
    policy = policy_for(platform)
    assert policy is not None
    return policy


def glibc_advice(arch: str, versions: list[tuple[str, str]]) -> str:
    """How to get a tag that allows these (library, version) pairs."""
    for glibc in GLIBCS:
        policy = policy_for(manylinux(arch, glibc))
        if policy and all(policy.allows_version(*pair) for pair in versions):
            return f"build with --glibc {glibc}"
    return f"not even --glibc {GLIBCS[-1]} allows that"
