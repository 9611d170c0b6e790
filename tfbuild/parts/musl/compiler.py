"""GCC for musl, and GCC's own libraries compiled for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import quote

from tfbuild.parts.musl import compiler_recipe, layout
from tfbuild.parts.musl.refusals import OLDEST_GCC
from tfbuild.plan import Target
from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher.drivers import NO_GCC_RUNTIME, Driver, Flags
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime
from tfbuild.toolchain.sets import from_debian
from tfbuild.wheels.component import Component

_CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C")
_HERE = Path(__file__).parent
_GCC_LICENSE = "GPL-3.0-only WITH GCC-exception-3.1"
_USES_RUNTIME = (
    *(f"[!-]*{suffix}" for suffix in _CXX_SUFFIXES),
    *("c++", "c++-header", "-xc++*", "-lstdc++*", "-lsupc++", "-latomic", "-lgomp", "-fopenmp"),
)
_QUERIES = ("--version", "--help*", "-dump*", "-print-*")


def compiler_part(
    target: Target,
    catalog: Catalog,
    for_glibc: Layer,
    drivers_of: Callable[[Layer], tuple[Driver, Driver]],
    shell: Fragment,
    tools: Layer,
) -> Part:
    """A second installation of the GCC in `for_glibc`, so no program of it can see glibc."""
    arch = target.platform.arch
    triple = target.platform.for_tools(arch).triple()  # its programs are still named so
    gcc = catalog.layer(
        f"gcc-{arch}-musl",
        f"{for_glibc.path}-musl",
        *for_glibc.sets,
        from_debian(f"musl {arch}", arch),
        from_debian(f"musl-dev {arch}", arch),
        recipe=compiler_recipe.gcc,
        options=(arch, triple),
        needs=(tools,),
        is_common=True,
    )
    prefix = f"{gcc.path}/bin/{triple}"
    devtoolset = (shell + Fragment((gcc,))).build(
        "devtoolset", paths.DEVTOOLSET, _HERE / "devtoolset/musl-devtoolset.sh", arch, prefix
    )
    layers = [gcc, devtoolset]
    runtimes = [
        Runtime(
            gcc, implicit_archives={"lib/gcc/*/*/libgcc.a": ""}, licenses="share/licenses/gcc/*"
        ),
        _runtime(devtoolset, partial(_libgcc, gcc)),
    ]
    if target.has_gcc_runtime:
        source = catalog.layer(
            "gcc-source",
            "/opt/gcc-source",
            from_debian(f"gcc-source {OLDEST_GCC}", arch),
            recipe=compiler_recipe.source,
        )
        built = (shell + Fragment((gcc, devtoolset, source))).build(
            f"libstdc++-{arch}-musl",
            layout.GCC_RUNTIME,
            _HERE / "runtime/gcc-runtime.sh",
            arch,
            prefix,
        )
        layers.append(replace(built, is_chosen=True))
        runtimes.append(_runtime(built, partial(_gcc_source, source)))
    sysroot = f"{gcc.path}/{triple}/sysroot/usr"
    c, cxx = drivers_of(gcc)
    machine = target.platform.triple()
    return Part(
        build=Fragment(
            layers=tuple(layers),
            links={"/usr/include": f"{sysroot}/include"},
            path=(f"{devtoolset.path}/bin",),
            env={"CC": "gcc", "CXX": "g++", "CMAKE_LIBRARY_PATH": f"{sysroot}/lib"},
        ),
        drivers=(_driver(c, machine, _USES_RUNTIME), _driver(cxx, machine, ())),
        runtimes=tuple(runtimes),
    )


def _driver(driver: Driver, machine: str, needs_runtime_for: tuple[str, ...]) -> Driver:
    """With no globs of arguments, every command that compiles or links needs the runtime."""
    runtime = f"{layout.GCC_RUNTIME}/lib"
    before = (
        Flags(answer=machine, if_given=("-dumpmachine",)),
        Flags(
            refusal=NO_GCC_RUNTIME,
            if_missing=runtime,
            if_given=needs_runtime_for,
            unless_given=_QUERIES,
        ),
        *driver.before,
        Flags((f"-L{runtime}", f"-Wl,-rpath-link,{runtime}"), when_linking=True, if_exists=runtime),
    )
    return replace(driver, before=before)


def _runtime(layer: Layer, made_from: Callable[[], Component]) -> Runtime:
    return Runtime(layer, ("lib",), archives=("lib",), licenses="licenses/*", made_from=made_from)


def _libgcc(gcc: Layer) -> Component:
    package = next(each for each in gcc.packages if each.name.startswith("libgcc-devel"))
    purl = f"pkg:conda/{package.name}@{package.version}?channel={package.channel}"
    return Component("libgcc", package.version, purl, package.sha256, _GCC_LICENSE)


def _gcc_source(source: Layer) -> Component:
    (package,) = source.packages
    purl = f"pkg:deb/debian/{package.name}@{quote(package.version)}?arch=source"
    return Component("gcc", package.version, purl, package.sha256, _GCC_LICENSE)
