"""The layer of one CPython for one architecture."""

from tfbuild.parts.cpython import recipe
from tfbuild.platforms import GLIBCS, Python, version_tuple
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog
from tfbuild.toolchain.sets import PackageSet


def python_layer(catalog: Catalog, python: Python, arch: str) -> Layer:
    path = paths.python(python, arch)
    return catalog.layer(
        f"python-{python.abi}-{arch}",
        path,
        _packages(python, arch),
        recipe=recipe.python,
        options=(python.name, path, f"{paths.EMULATOR}/emulate"),
        needs=() if arch == catalog.host else (python_layer(catalog, python, catalog.host),),
    )


def _packages(python: Python, arch: str) -> PackageSet:
    # From 3.13 on, the build string tells the two ABIs apart.
    build = f"*_{python.abi}" if version_tuple(python.version) >= (3, 13) else "*_cpython"
    spec = f"python {python.version}.* {build}"
    return PackageSet(f"python {python.name} {arch}", arch, (spec,), GLIBCS[0])
