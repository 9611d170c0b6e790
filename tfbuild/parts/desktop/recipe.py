"""The recipe for X11, GL and glib."""

from pathlib import Path

from tfbuild.toolchain.recipe_steps import DOCUMENTATION, drop, drop_development_files

# The test root has its own of these, or must lack them.
_SYSTEM = ("libstdc++", "libgcc_s", "libatomic", "libz", "libgomp", "libitm", "libquadmath")


def shared_only(folder: Path) -> None:
    """Keeps the libraries and their data, with a repackaged distribution's among them."""
    for library in list(folder.glob("*/sysroot/usr/lib64/lib*.so.*")):
        library.rename(folder / "lib" / library.name)
    drop(folder, *DOCUMENTATION, "bin", "*-linux-gnu", *(f"lib/{name}[._]*" for name in _SYSTEM))
    drop_development_files(folder)
