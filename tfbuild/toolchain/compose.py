"""The one place that knows the parts and their order."""

from dataclasses import replace
from functools import partial

from tfbuild.parts import (
    bazel,
    clang,
    cpython,
    cuda,
    desktop,
    emulator,
    fortran,
    gcc,
    glibc,
    libraries,
    musl,
    patchelf,
    rust,
    tools,
)
from tfbuild.parts.glibc.layers import system_layer
from tfbuild.parts.tools.layers import PATCHELF_VERSION, tools_layer
from tfbuild.plan import Target
from tfbuild.toolchain.launcher import layers as launcher
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.part import Catalog, Fragment, Part


def compose(target: Target, catalog: Catalog) -> list[Part]:
    """The target's parts, in the order of PATH. Raises UsageError for what one cannot do."""
    system = glibc.part(target, catalog)
    programs = tools.part(target, catalog)
    shell = system.bootstrap + programs.bootstrap
    pythons = cpython.part(target, catalog)
    if target.platform.is_musl:
        system = musl.system_part(target, catalog, system)
        compiler, pythons = _on_musl(target, catalog, shell, pythons)
    else:
        compiler = gcc.part(target, catalog, shell)
    bootstrap = shell + compiler.bootstrap
    parts = [
        cuda.part(target, catalog, bootstrap),
        system,
        compiler,
        clang.part(target, catalog, compiler.drivers[0]),
        fortran.part(target, catalog, compiler.drivers[0], bootstrap),
        pythons,
        libraries.part(target, catalog, compiler.shims),
        desktop.part(target, catalog),
        programs,
        bazel.part(target, programs.build),
        rust.part(target, catalog, compiler.bootstrap),
        emulator.part(target, catalog, bootstrap),
        patchelf.part(target, catalog, bootstrap, PATCHELF_VERSION),
    ]
    return [*parts, Part(build=launcher.fragment(_drivers(parts), bootstrap))]


def _on_musl(target: Target, catalog: Catalog, shell: Fragment, pythons: Part) -> tuple[Part, Part]:
    """The compiler and the Pythons, each made from that of the same target on glibc."""
    on_glibc = replace(target, platform=target.platform.for_tools(target.platform.arch))
    plain = gcc.part(on_glibc, catalog, shell)
    with_patchelf = tools_layer(catalog)
    drivers_of = partial(gcc.drivers_for, on_glibc)
    compiler = musl.compiler_part(
        target, catalog, plain.drivers[0].layers[0], drivers_of, shell, with_patchelf
    )
    with_zlib = Fragment((system_layer(catalog, on_glibc.platform),))
    bootstrap = shell + plain.bootstrap + with_zlib
    return (
        replace(compiler, bootstrap=plain.bootstrap, image_label=plain.image_label),
        musl.python_part(target, catalog.host, pythons, with_patchelf, bootstrap),
    )


def _drivers(parts: list[Part]) -> list[Driver]:
    """Each with all parts' flags, unless the compiler that it calls gets them."""
    shared = tuple(flags for part in parts for flags in part.shared_flags)
    return [
        driver if driver.calls_host_compiler else replace(driver, after=driver.after + shared)
        for part in parts
        for driver in part.drivers
    ]
