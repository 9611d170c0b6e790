"""Finding the project that SOURCE names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tfbuild import archives
from tfbuild.cache import Cache
from tfbuild.errors import UsageError
from tfbuild.util.digests import sha256_of
from tfbuild.util.text import read_toml


@dataclass(frozen=True)
class Source:
    """A project's folder, or an sdist and where it is unpacked."""

    given: Path
    root: Path  # for an sdist, where it is unpacked
    top: Path  # the repository that the project is in, or else `root`
    is_sdist: bool
    pyproject: dict[str, Any]

    @property
    def comes_from_sdist(self) -> bool:
        """Also true for one that the user has unpacked."""
        return self.is_sdist or (self.root / "PKG-INFO").is_file()

    @property
    def home(self) -> Path:
        """The folder that holds locks and generated files."""
        return Path.cwd() if self.is_sdist else self.root


def open_source(path: Path, cache: Cache) -> Source:
    given = path.resolve()
    if not given.exists():
        raise UsageError(f"{path} does not exist", "name a project's folder or an sdist")
    if not given.is_dir():
        root = _unpack_sdist(given, cache)
        return Source(given, root, root, True, read_pyproject(root))
    repositories = (folder for folder in (given, *given.parents) if (folder / ".git").exists())
    return Source(given, given, next(repositories, given), False, read_pyproject(given))


def read_pyproject(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    return read_toml(path) if path.is_file() else {}


def _unpack_sdist(path: Path, cache: Cache) -> Path:
    if not path.name.endswith(archives.SUFFIXES):
        raise UsageError(f"{path} is not an sdist", "name a project's folder or a .tar.gz file")
    try:
        return archives.unpacked(path, sha256_of(path), cache)
    except archives.BadArchive as error:
        raise UsageError(error.message, error.hint) from None
