"""The recipe for patchelf's source."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import drop


def source(folder: Path) -> None:
    """Keeps the upstream source that patchelf's sdist carries."""
    (sdist,) = folder.iterdir()
    for name in ("src", "version"):
        (sdist / "src/patchelf-upstream" / name).rename(folder / name)
    drop(folder, sdist.name)
