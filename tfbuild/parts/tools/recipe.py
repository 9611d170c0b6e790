"""The recipe for the shell and the build tools."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop, drop_development_files


def tools(folder: Path) -> None:
    """Keeps the programs, and adds the names that scripts expect."""
    drop(folder, *DOCUMENTATION, "share/cmake-*/Help", "bin/*-config", but="pkg-config")
    drop_development_files(folder)
    for name, program in (("sh", "bash"), ("awk", "gawk")):
        if (folder / "bin" / program).exists() and not (folder / "bin" / name).exists():
            (folder / "bin" / name).symlink_to(program)
