"""Steps that several recipes take."""

from collections.abc import Container
from pathlib import Path

from tfbuild.util.trees import remove

DOCUMENTATION = ("man", "share/man", "share/doc", "share/info", "share/locale", "share/gtk-doc")


def drop(folder: Path, *patterns: str, but: str = "") -> None:
    """Removes what the globs match, except for names that begin with `but`."""
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            if not (but and path.name.startswith(but)):
                remove(path)


def drop_development_files(folder: Path, but: str = "", needed: Container[str] = ()) -> None:
    """Hides the libraries that a prefix's programs happen to use, lest a build link them."""
    drop(folder, "include/*", "lib/*.a", "lib/cmake", "lib/pkgconfig/*", "share/pkgconfig", but=but)
    for link in folder.glob("lib/*.so"):
        if (
            link.is_symlink()
            and link.name not in needed
            and not (but and link.name.startswith(f"lib{but}"))
        ):
            link.unlink()


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    """Makes a new file, as the old one may share its inode with another."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
