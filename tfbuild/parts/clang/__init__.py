"""clang and lld, with GCC's sysroot, libstdc++ and devtoolset."""

from tfbuild.parts.clang import recipe
from tfbuild.parts.clang.drivers import drivers
from tfbuild.plan import Target
from tfbuild.platforms import TOOLS_GLIBC
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime
from tfbuild.toolchain.sets import PackageSet

_VERSION = "21"
_HOME = "/opt/clang"  # as in a manylinux image


def part(target: Target, catalog: Catalog, gcc: Driver) -> Part:
    """Empty for a target without clang."""
    if not target.has_clang:
        return Part()
    platform = target.platform
    is_default = target.settings.compiler == "clang"
    has_openmp = platform.arch == "x86_64"  # libomp is pinned for no other
    layer = catalog.layer(
        "clang",
        _HOME,
        _packages(catalog.host),
        recipe=recipe.clang,
        options=(_VERSION, f"{paths.LAUNCHER}/launcher"),
    )
    env = {"CC": "clang", "CXX": "clang++"} if is_default else {}
    return Part(
        build=Fragment((layer,), path=(f"{_HOME}/bin",), env=env),
        image_label="clang" if is_default else "with-clang",
        drivers=drivers(layer, _VERSION, gcc, platform, is_default, has_openmp),
        runtimes=(Runtime(layer, ("lib",), ("llvm-openmp",)),),
        bazel_image=tuple(("--repo_env", f"{name}={_HOME}/bin/{env[name]}") for name in env),
    )


def _packages(host: str) -> PackageSet:
    """The package `clang` would add a GCC and a sysroot of its own."""
    specs: tuple[str, ...] = (f"clang-{_VERSION}", f"llvm-tools-{_VERSION}", f"lld {_VERSION}.*")
    if host == "x86_64":
        specs += (f"llvm-openmp {_VERSION}.*",)
    return PackageSet(f"clang {_VERSION} on {host}", host, specs, TOOLS_GLIBC, avoided=("icu",))
