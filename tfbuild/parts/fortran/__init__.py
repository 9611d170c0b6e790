"""Fortran: gfortran and its runtime. It assembles and links with the root's own GCC."""

from dataclasses import replace
from pathlib import Path

from tfbuild.parts.fortran import recipe
from tfbuild.plan import Target
from tfbuild.platforms import Platform, version_tuple
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import Driver, Flags
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime
from tfbuild.toolchain.sets import PackageSet

_HOME = "/opt/fortran"
_CACHE = "/opt/fortran-cache"
_SCRIPT = Path(__file__).with_name("scripts") / "fortran-cache-builder.sh"
_OLDEST_CROSS_COMPILER = "15.2"
_SUFFIXES = (".f", ".for", ".ftn", ".f90", ".f95", ".f03", ".f08")
_SOURCES = (*_SUFFIXES, *map(str.upper, _SUFFIXES), ".fpp", ".FPP")
_SOURCE_PATTERNS = tuple(f"[!-]*{suffix}" for suffix in _SOURCES)
# As on a distribution, C finds ISO_Fortran_binding.h and -lgfortran.
_SHARED_FLAGS = (
    Flags(("-idirafter", f"{_HOME}/include")),
    Flags((f"-L{_HOME}/lib", f"-Wl,-rpath,{_HOME}/lib"), when_linking=True),
)


def part(target: Target, catalog: Catalog, gcc: Driver, bootstrap: Fragment) -> Part:
    """Empty for a target without Fortran."""
    if not target.has_fortran:
        return Part()
    platform = target.platform
    version = gcc.version
    is_older = version_tuple(version)[0] < version_tuple(_OLDEST_CROSS_COMPILER)[0]
    if platform.is_cross(catalog.host) and is_older:
        version = _OLDEST_CROSS_COMPILER
    layer = _layer(catalog, version, platform, gcc.layers[0])
    cache = bootstrap.build("fortran-cache", _CACHE, _SCRIPT)
    return Part(
        build=Fragment(
            layers=(layer, cache),
            path=(f"{_HOME}/bin",),
            env=dict.fromkeys(("FC", "F77", "F90"), "gfortran"),
        ),
        image_label="fortran",
        drivers=(_driver(gcc, layer, cache, platform, version),),
        shared_flags=_SHARED_FLAGS,
        runtimes=(Runtime(layer, ("lib",), ("libgfortran",), archives=("lib",)),),
    )


def _layer(catalog: Catalog, version: str, platform: Platform, gcc: Layer) -> Layer:
    """Without dependencies, which are a second GCC and a second sysroot."""
    arch = platform.arch
    host = catalog.host
    glibc = platform.libc.version
    compiler = (f"gfortran_impl_{platform.cpu.conda_subdir} {version}.*",)
    runtime = (f"libgfortran5 {version}.*",)
    return catalog.layer(
        f"fortran-{arch}",
        _HOME,
        PackageSet(
            f"gfortran {version} {arch} on {host}", host, compiler, glibc, with_dependencies=False
        ),
        PackageSet(f"libgfortran {version} {arch}", arch, runtime, glibc, with_dependencies=False),
        recipe=recipe.gfortran,
        options=(arch, platform.triple(), gcc.path, f"{paths.LAUNCHER}/launcher"),
        needs=(gcc,),
    )


def _driver(gcc: Driver, layer: Layer, cache: Layer, platform: Platform, version: str) -> Driver:
    """It has gcc's flags, but for `copt`, which is for C and C++."""
    after = [
        Flags(setting="cpu-level") if flags.setting == "copt" else flags for flags in gcc.after
    ]
    after.append(Flags(setting="debug"))
    after.append(Flags((f"-Wl,-rpath,{gcc.layers[0].path}/lib",), when_linking=True))  # libgomp
    if version != gcc.version:
        # One GCC cannot read another's intermediate code.
        after.append(Flags(("-fno-lto",), if_given=_SOURCE_PATTERNS))
    sysroot = Flags((f"--sysroot={gcc.layers[0].path}/{platform.triple()}/sysroot",))
    return replace(
        gcc,
        name="gfortran",
        called="*fortran",
        version=version,
        program=f"{_HOME}/real/{platform.triple()}-gfortran",
        layers=(*gcc.layers, layer, cache),
        cache=f"{_CACHE}/compile",
        before=(sysroot, *gcc.before),
        after=tuple(after),
        sources=_SOURCES,
    )
