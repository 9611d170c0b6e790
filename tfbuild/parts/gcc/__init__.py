"""GCC, and the devtoolset with which its C++ runs on an old system's libstdc++."""

from pathlib import Path

from tfbuild.parts.gcc import recipe
from tfbuild.parts.gcc.drivers import drivers
from tfbuild.parts.gcc.shims import shims
from tfbuild.plan import Target
from tfbuild.platforms import TOOLS_GLIBC, Platform, manylinux
from tfbuild.settings.model import Settings
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime
from tfbuild.toolchain.sets import PackageSet
from tfbuild.wheels.policy import build_policy

_SCRIPT = Path(__file__).with_name("scripts") / "devtoolset.sh"
# The newest of a series that exists for both architectures.
_RELEASES = {"14": "14.3"}


def part(target: Target, catalog: Catalog, shell: Fragment) -> Part:
    """`shell` is a root for builders that lacks only the compilers."""
    platform = target.platform
    version = target.settings.gcc
    compiler = gcc_layer(catalog, version, platform)
    bootstrap = _bootstrap(catalog, version, platform)
    allowed = sorted(build_policy(platform).versions)
    devtoolset = (shell + bootstrap).build(
        "devtoolset", paths.DEVTOOLSET, _SCRIPT, platform.arch, platform.libc.version, *allowed
    )
    sysroot = f"{compiler.path}/{platform.triple()}/sysroot"
    return Part(
        build=Fragment(
            layers=(compiler, devtoolset),
            links={"/usr/include": f"{sysroot}/usr/include"},
            path=(f"{devtoolset.path}/bin",),
            env={"CC": "gcc", "CXX": "g++", "CMAKE_LIBRARY_PATH": f"{sysroot}/usr/lib64"},
        ),
        bootstrap=bootstrap,
        image_label="" if version == Settings.gcc else f"gcc{version}",
        drivers=drivers_for(target, compiler),
        runtimes=(_runtime(compiler),),
        shims=shims(compiler, platform, version),
        bazel_image=(
            ("--repo_env", f"CC={devtoolset.path}/bin/gcc"),
            ("--repo_env", f"CXX={devtoolset.path}/bin/g++"),
        ),
    )


def drivers_for(target: Target, compiler: Layer) -> tuple[Driver, Driver]:
    """`compiler` is an installation of the target's GCC."""
    version = target.settings.gcc
    return drivers(compiler, target.platform, _RELEASES.get(version, version))


def gcc_layer(catalog: Catalog, version: str, platform: Platform) -> Layer:
    subdir = platform.cpu.conda_subdir
    host = catalog.host
    specs = (
        f"gxx_impl_{subdir} {_RELEASES.get(version, version)}.*",
        f"sysroot_{subdir} {platform.libc.version}.*",
    )
    name = f"gcc {version} {platform.tag} on {host}"
    return catalog.layer(
        f"gcc-{platform.arch}",
        f"/opt/gcc/{platform.arch}",
        PackageSet(name, host, specs, platform.for_tools(host).libc.version),
        recipe=recipe.gcc,
        options=(platform.triple(),),
        is_common=True,
    )


def _bootstrap(catalog: Catalog, version: str, platform: Platform) -> Fragment:
    """Plain compilers for the host and the target, which builders find by these variables."""
    native = manylinux(catalog.host, TOOLS_GLIBC) if platform.is_cross(catalog.host) else platform
    for_target = gcc_layer(catalog, version, platform)
    for_host = gcc_layer(catalog, version, native)
    target_prefix = f"{for_target.path}/bin/{platform.triple()}-"
    host_prefix = f"{for_host.path}/bin/{native.triple()}-"
    env = {
        "HOST_CC": f"{host_prefix}gcc",
        "HOST_CXX": f"{host_prefix}g++",
        "TARGET_CC": f"{target_prefix}gcc",
        "TARGET_READELF": f"{target_prefix}readelf",
    }
    return Fragment(layers=(for_target, for_host), env=env)


def _runtime(compiler: Layer) -> Runtime:
    return Runtime(
        compiler,
        # A cross compiler's `lib` holds the host's libgomp, so its own folder comes first.
        bundled_from=("lib/gcc/*/*", "lib"),
        bundled_packages=("gcc", "libgcc", "libgomp", "libsanitizer"),
        # GCC links libgcc.a into everything, and the devtoolset the newer parts of libstdc++.
        implicit_archives={"lib/gcc/*/*/libgcc.a": "", "lib/gcc/*/*/libstdc++.a": "libstdc++.so.6"},
        licenses="share/licenses/gcc/*",
    )
