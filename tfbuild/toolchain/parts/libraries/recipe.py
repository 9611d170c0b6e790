"""The recipe for a project's conda-forge libraries."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop


def libraries(folder: Path) -> None:
    """conda's C++ runtime is newer than any tag allows, so it is neither linked nor loaded."""
    drop(folder, *DOCUMENTATION, "lib/libstdc++.*", "lib/libgcc_s[._]*")
