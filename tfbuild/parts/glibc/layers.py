"""The system layer: what a machine with a tag is sure to have."""

from tfbuild.parts.glibc import recipe
from tfbuild.platforms import Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import PackageSet

# The C++ runtime nearest to each tag's. conda-forge has none that old for 2.17 or for ARM64.
_X86_RUNTIMES = {"2.17": "7.3", "2.28": "7.3", "2.34": "11"}


def system_layer(catalog: Catalog, platform: Platform) -> Layer:
    foreign_library = f"{paths.FOREIGN}/{platform.arch}.so"
    return catalog.layer(
        f"system-{platform.tag}",
        f"/opt/system/{platform.tag}",
        _packages(platform),
        recipe=recipe.system,
        options=(platform.triple(), foreign_library, platform.arch == catalog.host),
        is_common=True,
    )


def _packages(platform: Platform) -> PackageSet:
    runtime = ("libstdcxx", "libgcc")
    if platform.arch == "x86_64":
        version = _X86_RUNTIMES[platform.libc.version]
        runtime = (f"libstdcxx-ng {version}.*", f"libgcc-ng {version}.*")
    sysroot = f"sysroot_{platform.cpu.conda_subdir} {platform.libc.version}.*"
    specs = (sysroot, *runtime, "libzlib", "libexpat", "tzdata")
    name = f"system {platform.tag}"
    return PackageSet(name, platform.arch, specs, platform.libc.version, with_dependencies=False)
