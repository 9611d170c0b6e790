"""Running the tools layer's patchelf outside a root, for a recipe."""

from pathlib import Path

from tfbuild.util import process


def patchelf(tools: Path, *arguments: str | Path) -> None:
    # It looks for its libstdc++ at the layer's place in a root, and the host may have none.
    libraries = {"LD_LIBRARY_PATH": str(tools / "lib")}
    process.output_of([tools / "bin/patchelf", *arguments], env=libraries)
