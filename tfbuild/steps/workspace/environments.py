"""Each step's venv, into which the installed requirements are linked."""

import os
from collections.abc import Container
from pathlib import Path

from tfbuild.platforms import Python


def make_venv(folder: Path, python: Python, base: str) -> None:
    """Writes a venv for the Python at `base` in the root, without running it."""
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / python.site_packages).mkdir(parents=True, exist_ok=True)
    (folder / "pyvenv.cfg").write_text(f"home = {base}/bin\ninclude-system-site-packages = false\n")
    for name in {"python", "python3", f"python{python.version}", f"python{python.name}"}:
        (folder / "bin" / name).symlink_to(f"{base}/bin/python3")


def link_into(venv: Path, prefix: Path, mounted_at: str) -> None:
    """Links whole folders where it can. What the venv already has, it keeps."""
    for entry in os.scandir(prefix):
        inner = venv / entry.name
        if not os.path.lexists(inner):
            inner.symlink_to(f"{mounted_at}/{entry.name}")
        elif entry.is_dir() and inner.is_dir() and not inner.is_symlink():
            link_into(inner, Path(entry), f"{mounted_at}/{entry.name}")


def unlink_from(venv: Path, prefix: Path, mounted_at: str, kept: Container[str] = ()) -> None:
    """Undoes `link_into`, but for the links to `kept`. It looks at nothing else in the venv."""
    for entry in os.scandir(prefix):
        inner = venv / entry.name
        linked = f"{mounted_at}/{entry.name}"
        if inner.is_symlink():
            if os.readlink(inner) == linked and linked not in kept:
                inner.unlink()
        elif entry.is_dir() and inner.is_dir():
            unlink_from(inner, Path(entry), linked, kept)
