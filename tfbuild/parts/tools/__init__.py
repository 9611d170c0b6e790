"""Programs: the shell, the build tools, and those of the `tool` and `test-tool` settings."""

from tfbuild.parts.tools.layers import extras_layer, shell_layer, tools_layer
from tfbuild.plan import Target
from tfbuild.platforms import Platform
from tfbuild.toolchain import paths, sets
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Catalog, Fragment, Part


def part(target: Target, catalog: Catalog) -> Part:
    """All of them are the host's programs, also in a cross build."""
    platform = target.platform
    native = platform.for_tools(catalog.host)
    test_native = native if platform.is_cross(catalog.host) else platform
    tools = _as_usr_bin(tools_layer(catalog))
    shell = _as_usr_bin(shell_layer(catalog))
    return Part(
        build=_chosen(catalog, "tool", target.packages("tool"), native) + tools + _extras(catalog),
        test=_chosen(catalog, "test-tool", target.packages("test-tool"), test_native) + shell,
        bootstrap=tools,
    )


def _as_usr_bin(layer: Layer) -> Fragment:
    links = dict.fromkeys(("/bin", "/usr/bin"), f"{layer.path}/bin")
    return Fragment((layer,), links, path=("/usr/bin",))


def _extras(catalog: Catalog) -> Fragment:
    layer = extras_layer(catalog)
    prefixes = (paths.PREFIX, paths.LIBRARIES, paths.CHOSEN_TOOLS, paths.TOOLS)
    macros = ":".join(f"{prefix}/share/aclocal" for prefix in prefixes)  # such as pkg-config's
    return Fragment((layer,), path=(f"{layer.path}/bin",), env={"ACLOCAL_PATH": macros})


def _chosen(catalog: Catalog, role: str, specs: tuple[str, ...], platform: Platform) -> Fragment:
    path = (f"{paths.CHOSEN_TOOLS}/bin",)  # even without any, as one image serves all settings
    if not specs:
        return Fragment(path=path)
    wanted = sets.chosen(role, specs, platform)
    layer = catalog.layer("programs", paths.CHOSEN_TOOLS, wanted, is_chosen=True)
    return Fragment((layer,), path=path)
