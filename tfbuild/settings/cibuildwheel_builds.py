"""The wheels that cibuildwheel can build, and those that a project's settings select.

A test compares these tables with the cibuildwheel that workflows install.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from tfbuild.platforms import ARCH_ALIASES
from tfbuild.settings import braces
from tfbuild.settings.cibuildwheel_sources import OptionLevels
from tfbuild.settings.config import matches

CPYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313", "cp314", "cp314t", "cp315", "cp315t")
_PYPYS = ("pp39", "pp310", "pp311", "pp312")
_GRAALPYS = ("gp312_250", "gp313_253")
_ALL_PYTHONS = (*CPYTHONS, *_PYPYS, *_GRAALPYS)
_MOBILE_PYTHONS = ("cp313", "cp314", "cp315")
_LINUX_ARCHS = ("x86_64", "i686", "aarch64", "ppc64le", "s390x", "armv7l", "riscv64")
_MANYLINUX_PYTHONS = {"x86_64": _ALL_PYTHONS, "aarch64": _ALL_PYTHONS, "i686": CPYTHONS + _PYPYS}
_IOS_ARCHS = ("arm64_iphoneos", "arm64_iphonesimulator", "x86_64_iphonesimulator")
# The platform, the end of the identifiers, the name in `archs`, and the Pythons.
_SYSTEMS = (
    *(
        ("linux", f"manylinux_{arch}", arch, _MANYLINUX_PYTHONS.get(arch, CPYTHONS))
        for arch in _LINUX_ARCHS
    ),
    *(("linux", f"musllinux_{arch}", arch, CPYTHONS) for arch in _LINUX_ARCHS),
    ("macos", "macosx_arm64", "arm64", _ALL_PYTHONS),
    ("macos", "macosx_x86_64", "x86_64", (*CPYTHONS, *_PYPYS, "gp312_250")),
    ("macos", "macosx_universal2", "universal2", CPYTHONS),
    ("windows", "win_amd64", "AMD64", _ALL_PYTHONS),
    ("windows", "win32", "x86", CPYTHONS),
    ("windows", "win_arm64", "ARM64", CPYTHONS),
    *(("android", f"android_{arch}", arch, _MOBILE_PYTHONS) for arch in ("arm64_v8a", "x86_64")),
    *(("ios", f"ios_{arch}", arch, _MOBILE_PYTHONS) for arch in _IOS_ARCHS),
    ("pyodide", "pyodide_wasm32", "wasm32", ("cp312", *_MOBILE_PYTHONS)),
)
# The architecture of each platform's usual runner.
USUAL_ARCHS = {
    "linux": "x86_64",
    "macos": "arm64",
    "windows": "AMD64",
    "android": "x86_64",
    "ios": "arm64_iphonesimulator",
    "pyodide": "wasm32",
}
DESKTOP_PLATFORMS = ("linux", "macos", "windows")
_ALSO_AUTOMATIC = {"AMD64": "x86", "arm64_iphonesimulator": "arm64_iphoneos"}
_32_BIT = {"x86_64": "i686", "AMD64": "x86", "aarch64": "armv7l"}


@dataclass(frozen=True)
class Build:
    """One of cibuildwheel's builds, such as cp311-win_amd64."""

    python: str
    system: str
    platform: str
    arch: str

    @property
    def id(self) -> str:
        return f"{self.python}-{self.system}"

    @property
    def libc(self) -> str:
        """Empty unless it is for Linux."""
        if self.platform != "linux":
            return ""
        return "musl" if self.system.startswith("musllinux") else "glibc"

    @property
    def minor(self) -> int:
        return int(self.python[3:].partition("_")[0].removesuffix("t"))

    @property
    def group(self) -> str:
        """What `enable` must name for it; empty if nothing."""
        if self.python in _PYPYS:
            return "pypy" if self.minor > 10 else "pypy-eol"
        if self.python in _GRAALPYS:
            return "graalpy"
        return "pyodide-eol" if self.id == "cp312-pyodide_wasm32" else ""

    def is_allowed_by(self, requires_python: SpecifierSet) -> bool:
        return requires_python.contains(f"3.{self.minor}.99")

    def is_served_by(self, tag: Tag) -> bool:
        """Whether a wheel with this tag installs on its Python and system."""
        if system_of(tag.platform) != self.system:
            return False
        if tag.abi == "none" and tag.interpreter.startswith("py"):
            return True
        if stable := re.fullmatch(r"cp3(\d+)-abi3(t?)", f"{tag.interpreter}-{tag.abi}"):
            is_same_kind = self.python in CPYTHONS and self.python.endswith("t") == bool(stable[2])
            return is_same_kind and self.minor >= int(stable[1])
        return python_of(tag) == self.python


BUILDS = tuple(
    Build(python, system, platform, arch)
    for platform, system, arch, pythons in _SYSTEMS
    for python in pythons
)


def system_of(platform_tag: str) -> str:
    """As identifiers have it: without the version of the system."""
    pattern = r"(manylinux|musllinux|macosx|android|ios|pyodide|pyemscripten)\d*(?:_\d+)*_(.+)"
    found = re.fullmatch(pattern, platform_tag)
    return f"{found[1].replace('pyemscripten', 'pyodide')}_{found[2]}" if found else platform_tag


def python_of(tag: Tag) -> str:
    """As identifiers have it. For an abi3 wheel, it is the oldest."""
    if graal := re.match(r"graalpy(\d+)_(\d+)", tag.abi):
        return f"gp{graal[2]}_{graal[1]}"
    return tag.abi if re.fullmatch(r"cp\d+t", tag.abi) else tag.interpreter


def architectures(names: Iterable[str], platform: str, native: str) -> list[str]:
    """What the words of `archs` mean on a runner with this native architecture."""
    known = {build.arch.lower(): build.arch for build in BUILDS if build.platform == platform}
    groups = {
        "auto": [native, _ALSO_AUTOMATIC.get(native, native)],
        "native": [native],
        "auto64": [native],
        "auto32": [_32_BIT.get(native, "")],
        "all": list(known.values()),
    }
    found = []
    for word in " ".join(names).replace(",", " ").lower().split() or ["auto"]:
        found += groups.get(word) or [known.get(word) or ARCH_ALIASES.get(word, word)]
    return [arch for arch in dict.fromkeys(found) if arch in known.values()]


class Selection:
    """A project's `build`, `skip` and `enable` for one platform."""

    def __init__(self, levels: OptionLevels) -> None:
        self._platform = levels.platform
        self._build = levels.patterns("build")
        self._skip = levels.patterns("skip")
        self._enabled = levels.patterns("enable")

    def skips(self, identifier: str) -> bool:
        return matches(self._skip, identifier)

    def wants(self, identifier: str) -> bool:
        return matches(self._build or "*", identifier) and not self.skips(identifier)

    def builds(self, archs: Iterable[str]) -> list[Build]:
        chosen = set(archs)
        return [
            build
            for build in BUILDS
            if build.platform == self._platform
            and build.arch in chosen
            and (not build.group or build.group in self._enabled or "all" in self._enabled)
            and self.wants(build.id)
        ]

    def named_pythons(self) -> list[str]:
        """Those that `build` spells out, whether cibuildwheel still has them or not."""
        self.wants("")  # refuses a bad pattern
        patterns = (each for pattern in self._build for each in braces.expand(pattern))
        found = (re.match(r"[cp]p\d{2,3}t?(?=-|\*)", pattern) for pattern in patterns)
        return list(dict.fromkeys(match[0] for match in found if match and match[0][2:] != "31"))
