"""The recipes for a project's conda-forge libraries."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop

RUNTIME_FOLDER = "runtime"


def for_tests(folder: Path) -> None:
    """conda's C++ runtime is newer than any tag allows, so tests must not load it."""
    drop(folder, *DOCUMENTATION, "lib/libstdc++.*", "lib/libgcc_s[._]*")


def for_builds(folder: Path) -> None:
    """A build can load conda's C++ runtime, as it may run these libraries, but cannot link it."""
    drop(folder, *DOCUMENTATION, "lib/libstdc++.so", "lib/libgcc_s.so", "lib/libgcc_s_*")
    (folder / RUNTIME_FOLDER).mkdir(exist_ok=True)
    for name in ("libstdc++.so.6", "libgcc_s.so.1"):
        if (folder / "lib" / name).exists():
            (folder / RUNTIME_FOLDER / name).symlink_to(f"../lib/{name}")
