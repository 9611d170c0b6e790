"""The pinned Pythons, which are compiled for glibc, on musl's own loader."""

from dataclasses import replace
from pathlib import Path

from tfbuild.parts.musl import layout, python_recipe
from tfbuild.plan import Target
from tfbuild.platforms import PYTHONS, Python
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Fragment, Part

_SCRIPT = Path(__file__).with_name("compat") / "glibc-compat.sh"


def python_part(
    target: Target, host: str, cpython: Part, tools: Layer, bootstrap: Fragment
) -> Part:
    """Each of the Pythons in `cpython` gives way to a copy at the same path."""
    arch = target.platform.arch
    emulated = [f"{Python(name).abi}-{arch}" for name in PYTHONS if arch != host]
    compat = bootstrap.build("glibc-compat", layout.COMPAT, _SCRIPT, arch, host, *emulated)
    links = {}
    for each in (host, arch):
        folder = layout.library_folder(each, arch)
        own = f"{layout.COMPAT}/{each}"
        links[f"{folder}/{layout.COMPAT_LIBRARY}"] = f"{own}/{layout.COMPAT_LIBRARY}"
        links[f"{folder}/{layout.FOREIGN_LIBRARY}"] = (
            f"{paths.FOREIGN}/{each}.so" if arch != host else f"{own}/{layout.COMPAT_LIBRARY}"
        )
        links[f"{folder}/libz.so.1"] = f"{own}/libz.so.1"

    def on_musl(fragment: Fragment) -> Fragment:
        layers = tuple(_copy_of(python, tools) for python in fragment.layers)
        return replace(fragment, layers=layers) + Fragment((compat,), links)

    assert cpython.before_all is not None
    return Part(
        build=on_musl(cpython.build),
        before_all=on_musl(cpython.before_all),
        test=on_musl(cpython.test),
    )


def _copy_of(python: Layer, tools: Layer) -> Layer:
    native = python.needs[0] if python.needs else python
    return Layer(
        f"{python.name}-musl",
        python.path,
        recipe=python_recipe.python,
        options=(python.sets[0].arch, python.path),
        needs=(python, native, tools),
    )
