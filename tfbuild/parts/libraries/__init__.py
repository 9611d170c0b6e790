"""Outside libraries: those of `library` and `test-library`, and what before-all installs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tfbuild.parts.libraries import recipe
from tfbuild.parts.libraries.check import refuse_too_new
from tfbuild.plan import Target
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime, Shim

_PREFIXES = (paths.PREFIX, paths.LIBRARIES)
# ICU's tables are over 30 MB, and conda-forge builds libxml2 and others both with and without it.
_AVOIDED = ("icu",)
# The same with or without libraries, as one image serves all settings.
_SEARCH_PATHS = Fragment(
    path=(f"{paths.PREFIX}/bin",),
    fallback_path=(f"{paths.LIBRARIES}/bin",),
    env={
        "CMAKE_PREFIX_PATH": ":".join(_PREFIXES),
        "PKG_CONFIG_LIBDIR": ":".join(
            f"{prefix}/{folder}/pkgconfig"
            for prefix in _PREFIXES
            for folder in ("lib", "lib64", "share")
        ),
    },
)


def part(target: Target, catalog: Catalog, shims: tuple[Shim, ...]) -> Part:
    """Builds find `library` as they would a system's; tests get only `test-library`."""
    test = Fragment()
    if target.packages("test-library"):
        test = Fragment(
            layers=(_layer(target, catalog, "test-library", recipe.for_tests),),
            target_env={"LD_LIBRARY_PATH": f"{paths.LIBRARIES}/lib"},
        )
    if not target.packages("library"):
        return Part(build=_SEARCH_PATHS, test=test)
    layer = _layer(target, catalog, "library", recipe.for_builds)
    # A process loads one libstdc++, so even a module with no rpath must find the new one.
    env = {"LD_LIBRARY_PATH": f"{paths.LIBRARIES}/{recipe.RUNTIME_FOLDER}"}
    return Part(
        build=_SEARCH_PATHS + Fragment(layers=(layer,), target_env=env),
        test=test,
        runtimes=(Runtime(layer, bundled_from=("lib",), archives=("lib",)),),
        check=partial(refuse_too_new, target, layer, shims),
    )


def _layer(target: Target, catalog: Catalog, role: str, finish: Callable[[Path], None]) -> Layer:
    wanted = replace(sets.chosen(role, target.packages(role), target.platform), avoided=_AVOIDED)
    return catalog.layer("libraries", paths.LIBRARIES, wanted, recipe=finish, is_chosen=True)
