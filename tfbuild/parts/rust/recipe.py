"""The recipe for Rust."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop


def rust(folder: Path) -> None:
    """Trims the documentation, which is most of its files."""
    drop(folder, *DOCUMENTATION, "etc", "share/zsh")
