"""The one place that knows the parts and their order."""

from dataclasses import replace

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
    patchelf,
    rust,
    tools,
)
from tfbuild.parts.tools.layers import PATCHELF_VERSION
from tfbuild.plan import Target
from tfbuild.toolchain.launcher import layers as launcher
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.part import Catalog, Part


def compose(target: Target, catalog: Catalog) -> list[Part]:
    """The target's parts, in the order of PATH. Raises UsageError for what one cannot do."""
    system = glibc.part(target, catalog)
    programs = tools.part(target, catalog)
    compiler = gcc.part(target, catalog, system.bootstrap + programs.bootstrap)
    bootstrap = system.bootstrap + programs.bootstrap + compiler.bootstrap
    parts = [
        cuda.part(target, catalog, bootstrap),
        system,
        compiler,
        clang.part(target, catalog, compiler.drivers[0]),
        fortran.part(target, catalog, compiler.drivers[0], bootstrap),
        cpython.part(target, catalog),
        libraries.part(target, catalog, compiler.shims),
        desktop.part(target, catalog),
        programs,
        bazel.part(target, programs.build),
        rust.part(target, catalog, compiler.bootstrap),
        emulator.part(target, catalog, bootstrap),
        patchelf.part(target, catalog, bootstrap, PATCHELF_VERSION),
    ]
    return [*parts, Part(build=launcher.fragment(_drivers(parts), bootstrap))]


def _drivers(parts: list[Part]) -> list[Driver]:
    """Each with all parts' flags, unless the compiler that it calls gets them."""
    shared = tuple(flags for part in parts for flags in part.shared_flags)
    return [
        driver if driver.calls_host_compiler else replace(driver, after=driver.after + shared)
        for part in parts
        for driver in part.drivers
    ]
