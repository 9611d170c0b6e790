"""The launcher's two layers: the program, and the drivers of one root."""

from collections.abc import Sequence
from pathlib import Path

from tfbuild.toolchain import paths
from tfbuild.toolchain.launcher import recipe
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.part import Fragment

_SCRIPT = Path(__file__).with_name("scripts") / "launcher.sh"


def fragment(drivers: Sequence[Driver], bootstrap: Fragment) -> Fragment:
    """The drivers are a layer, so that an image's compilers work without tfbuild."""
    in_order = sorted(drivers, key=lambda driver: len(driver.called), reverse=True)
    entries = tuple(entry for driver in in_order for entry in driver.entries())
    return Fragment(
        layers=(
            bootstrap.build("launcher", paths.LAUNCHER, _SCRIPT),
            Layer("compilers", "/opt/compilers", recipe=recipe.drivers, options=(entries,)),
        ),
        # The launcher caches; a project's own ccache in front of it would not see its flags.
        env={"CCACHE_DISABLE": "1"},
    )
