"""The recipe for Rust."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop


def rust(folder: Path, *empty_targets: str) -> None:
    """Trims the documentation, which is most of its files."""
    drop(folder, *DOCUMENTATION, "etc", "share/zsh")
    for triple in empty_targets:
        (folder / "lib/rustlib" / triple).mkdir()
