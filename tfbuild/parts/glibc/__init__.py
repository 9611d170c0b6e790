"""glibc: the loader and the system libraries of the host and of the target, and /etc."""

from dataclasses import replace

from tfbuild.parts.glibc import recipe
from tfbuild.parts.glibc.layers import system_layer
from tfbuild.plan import Target
from tfbuild.platforms import Platform, manylinux
from tfbuild.settings.model import Settings
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part

# What each tag's manylinux image is made from.
_DISTRIBUTIONS = {"2.17": ("centos", "7"), "2.28": ("almalinux", "8"), "2.34": ("almalinux", "9")}


def part(target: Target, catalog: Catalog) -> Part:
    """Builds run on a glibc that the tools accept, and tests on the tag's own."""
    platform = target.platform
    emulated = platform.is_emulated(catalog.host)
    native = platform.for_tools(catalog.host)
    if platform.is_musl:
        return _for_tools_only(catalog, platform)
    foreign = platform.for_tools(platform.arch)
    test_native = native if emulated else platform
    # glibc 2.17 cannot read later locale files, and only a native localedef makes its own.
    test_locale = (
        manylinux(catalog.host, "2.17") if platform.libc.version == "2.17" else test_native
    )
    settings = _settings(platform, emulated, platform.libc.version)
    return Part(
        build=settings + _systems(catalog, native, foreign, native),
        test=settings + _systems(catalog, test_native, platform, test_locale),
        bootstrap=replace(_systems(catalog, native, native, native), fallback_path=()),
        image_label=""
        if platform.libc.version == Settings.glibc
        else f"glibc{platform.libc.version}",
    )


def _for_tools_only(catalog: Catalog, platform: Platform) -> Part:
    """Nothing that is compiled may find it, so there is no /usr/lib64."""
    native = platform.for_tools(catalog.host)
    system = _systems(catalog, native, native, native)
    links = {path: place for path, place in system.links.items() if path != "/usr/lib64"}
    settings = _settings(platform, platform.is_emulated(catalog.host), native.libc.version)
    fragment = settings + replace(system, links=links)
    return Part(build=fragment, test=fragment, bootstrap=replace(system, fallback_path=()))


def _settings(platform: Platform, emulated: bool, glibc: str) -> Fragment:
    name = "etc-foreign" if emulated else "etc"
    etc = Layer(name, "/etc", recipe=recipe.etc, options=(emulated, *_DISTRIBUTIONS[glibc]))
    cpu = platform.cpu.ldconfig_name
    ldconfig = Layer("ldconfig", "/sbin", recipe=recipe.ldconfig, options=(cpu,))
    return Fragment(layers=(etc, ldconfig), env=_auditwheel_variables(platform))


def _auditwheel_variables(platform: Platform) -> dict[str, str]:
    policy = platform.libc.legacy_policy or platform.libc.policy
    return {
        "AUDITWHEEL_ARCH": platform.arch,
        "AUDITWHEEL_POLICY": policy,
        "AUDITWHEEL_PLAT": f"{policy}_{platform.arch}",
    }


def _systems(catalog: Catalog, native: Platform, target: Platform, locale: Platform) -> Fragment:
    """Each loader searches /lib64 and /usr/lib64, and passes over the other's libraries."""
    layers = {each: system_layer(catalog, each) for each in (native, target, locale)}
    links = {
        "/lib64": f"{layers[native].path}/lib64",
        "/usr/lib64": f"{layers[target].path}/lib64",
        "/usr/lib/locale": f"{layers[locale].path}/locale",
        "/usr/share/zoneinfo": f"{layers[native].path}/zoneinfo",
        "/var/tmp": "/tmp",
    }
    if loader := target.cpu.loader:
        links[f"/lib/{loader}"] = f"{layers[target].path}/lib64/{loader}"
    return Fragment(tuple(layers.values()), links, fallback_path=(f"{layers[native].path}/bin",))
