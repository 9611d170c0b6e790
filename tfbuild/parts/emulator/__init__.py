"""The emulator, with which a root on an x86_64 machine acts as an ARM64 one."""

from pathlib import Path

from tfbuild.errors import UsageError
from tfbuild.parts.emulator import recipe
from tfbuild.plan import Target
from tfbuild.platforms import TOOLS_GLIBC
from tfbuild.toolchain import paths
from tfbuild.toolchain.part import Catalog, Fragment, Part
from tfbuild.toolchain.sets import PackageSet

_SCRIPT = Path(__file__).with_name("scripts") / "foreign.sh"


def part(target: Target, catalog: Catalog, bootstrap: Fragment) -> Part:
    """Empty for a native target."""
    arch = target.platform.arch
    host = catalog.host
    if not target.platform.is_emulated(host):
        return Part()
    if host == "aarch64":
        raise UsageError(f"{target.id} cannot be built on an ARM64 machine", "use an x86_64 one")
    qemu = catalog.layer(
        "emulator",
        paths.EMULATOR,
        PackageSet(f"emulator {host}", host, ("qemu-execve-aarch64",), TOOLS_GLIBC),
        recipe=recipe.emulator,
        options=(paths.EMULATOR,),
    )
    fragment = Fragment(
        layers=(qemu, bootstrap.build("foreign", paths.FOREIGN, _SCRIPT, arch, host)),
        target_env={"TFBUILD_EMULATED_CPU": target.settings.emulated_cpu},
    )
    return Part(build=fragment, test=fragment)
