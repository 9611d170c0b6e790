"""Outside libraries: those of `library` and `test-library`, and what before-all installs."""

from functools import partial

from tfbuild.plan import Target
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part, Runtime
from tfbuild.toolchain.parts.libraries import recipe
from tfbuild.toolchain.parts.libraries.check import refuse_too_new

_PREFIXES = (paths.PREFIX, paths.LIBRARIES)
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


def part(target: Target, catalog: Catalog) -> Part:
    """Builds find `library` as they would a system's; tests get only `test-library`."""
    specs, test_specs, test = (
        target.packages("library"),
        target.packages("test-library"),
        Fragment(),
    )
    if test_specs:
        test = Fragment(
            layers=(_layer(target, catalog, "test-library", test_specs),),
            target_env={"LD_LIBRARY_PATH": f"{paths.LIBRARIES}/lib"},
        )
    if not specs:
        return Part(build=_SEARCH_PATHS, test=test)
    layer = _layer(target, catalog, "library", specs)
    return Part(
        build=_SEARCH_PATHS + Fragment(layers=(layer,)),
        test=test,
        runtime=Runtime(layer, bundled_from=("lib",), archives=("lib",)),
        check=partial(refuse_too_new, target, layer),
    )


def _layer(target: Target, catalog: Catalog, role: str, specs: tuple[str, ...]) -> Layer:
    wanted = sets.chosen(role, specs, target.platform)
    return catalog.layer(
        "libraries", paths.LIBRARIES, wanted, recipe=recipe.libraries, is_chosen=True
    )
