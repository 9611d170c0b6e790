"""Rust: cargo, rustc and the standard libraries. It links with the root's own GCC."""

from tfbuild.parts.rust import recipe
from tfbuild.parts.rust.hints import HINTS
from tfbuild.parts.rust.layout import CARGO, HOME, has_rust, triple
from tfbuild.plan import Target
from tfbuild.platforms import TOOLS_GLIBC, Platform
from tfbuild.toolchain import paths
from tfbuild.toolchain.part import Catalog, Fragment, Part
from tfbuild.toolchain.sets import PackageSet


def part(target: Target, catalog: Catalog, compilers: Fragment) -> Part:
    """A target without Rust gets only hints. `compilers` are the plain ones that builders get."""
    if not has_rust(target):
        return Part(hints=HINTS)
    arch = target.platform.arch
    version = target.settings.rust
    packages = _packages(version, target.platform, catalog.host)
    # A step mounts musl's std there.
    empty = (triple(target.platform),) if target.platform.is_musl else ()
    layer = catalog.layer("rust", HOME, packages, recipe=recipe.rust, options=empty)
    common = Fragment(
        layers=(layer,),
        # Hooks name the home of a container's user. A step's is /tmp.
        links={"/root/.cargo": "/tmp/.cargo"},
        path=(f"{CARGO}/bin", f"{HOME}/bin"),
    )
    for_python = Fragment()
    if target.platform.is_cross(catalog.host):
        common += _cross_compiling(target.platform, catalog.host, compilers)
        libraries = f"{paths.python(target.python, arch)}/lib"
        for_python = Fragment(target_env={"PYO3_CROSS_LIB_DIR": libraries})
    return Part(
        build=common + for_python,
        before_all=common,
        image_label=f"rust{version}",
        hints=HINTS,
    )


def _packages(version: str, platform: Platform, host: str) -> PackageSet:
    """Without dependencies, which are a GCC and a sysroot of their own."""
    archs = {host} if platform.is_musl else {host, platform.arch}
    names = ["rust", *(f"rust-std-{triple(platform.for_tools(each))}" for each in sorted(archs))]
    if platform.is_musl:  # the channel has no std for it
        names.append("rust-src")
    specs = tuple(f"{name} {version}.*" if version else name for name in names)
    place = "musl" if platform.is_musl else platform.arch
    name = " ".join(filter(None, ("rust", version, place, "on", host)))
    return PackageSet(name, host, specs, TOOLS_GLIBC, in_step=True)


def _cross_compiling(platform: Platform, host: str, compilers: Fragment) -> Fragment:
    """`cc` is the target's, so build scripts and macros need to be told of the host's."""
    gcc = compilers.env["HOST_CC"]
    suffix = triple(platform.for_tools(host)).replace("-", "_")
    env = {
        "CARGO_BUILD_TARGET": triple(platform),
        f"CARGO_TARGET_{suffix.upper()}_LINKER": gcc,
        f"CC_{suffix}": gcc,
        f"CXX_{suffix}": compilers.env["HOST_CXX"],
        f"AR_{suffix}": f"{gcc}-ar",
        "PKG_CONFIG_ALLOW_CROSS": "1",  # it finds only the target's libraries here
    }
    return Fragment(layers=compilers.layers, env=env)
