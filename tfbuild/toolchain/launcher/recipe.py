"""The recipe for the launcher's list of drivers."""

from pathlib import Path


def drivers(folder: Path, entries: tuple[tuple[str, str], ...]) -> None:
    """Writes keys and values in turn, each ending in NUL."""
    (folder / "drivers").write_text("".join(f"{key}\0{value}\0" for key, value in entries))
