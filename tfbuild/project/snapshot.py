"""The source as one run sees it: read once, digested by content, and copied for each step."""

import glob
import hashlib
import os
import posixpath
import re
import shutil
import stat
import threading
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable
from fnmatch import translate
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.errors import Error, UsageError
from tfbuild.files import digest, read_text, read_toml, walk
from tfbuild.project.git import Git, Repository, list_project
from tfbuild.project.source import Source

# Files that hold tfbuild's own settings, which are inputs in their own right.
SETTINGS_FILES = ("pyproject.toml", ".tfbuildrc", "cibuildwheel.toml", ".cibuildwheel.toml")
_NEVER = (".git", "__pycache__", ".tfbuild", ".tfbuildrc.user")
FILE_TIME = 946684800


class Snapshot:
    def __init__(
        self,
        source: Source,
        include: Iterable[str],
        left_out: Iterable[Path],
        git: Callable[[], Git],
        cache: Cache,
    ) -> None:
        self._root, self._git, self._cache = source.root, git, cache
        self._lock = threading.Lock()
        self._frozen: Path | None = None
        self.repositories: list[Repository] = []
        skip = _skipper(source.root, left_out)
        in_git = any((folder / ".git").exists() for folder in (source.root, *source.root.parents))
        listed = list_project(source.root, git()) if in_git and not source.is_sdist else None
        if listed:
            names = [name for name in listed[0] if not skip(name)]
            self.repositories = listed[1]
        else:
            names = list(walk(source.root, skip))
        names += (name for name in _included(source.root, include) if not skip(name))
        found = ((name, _fingerprint(f"{source.root}/{name}")) for name in sorted(set(names)))
        self.files = {name: fingerprint for name, fingerprint in found if fingerprint}
        # Earlier runs may have had other output folders.
        outputs = tuple(
            filter(None, {posixpath.dirname(name) for name in self.files if name.endswith(".whl")})
        )
        for name in self.matching(
            glob.escape(each) for each in outputs if (source.root / each / ".tfbuild").is_dir()
        ):
            del self.files[name]
        self.digest = self.digest_of(self.files)
        self.git_state = digest([repository.state for repository in self.repositories])

    @property
    def commit(self) -> str | None:
        return next((each.commit for each in self.repositories if not each.path), None)

    def digest_of(self, names: Iterable[str]) -> str:
        hasher = hashlib.sha256()
        for name in names:
            hasher.update(os.fsencode(f"{name}\0{self.files[name]}\0"))
        return hasher.hexdigest()

    def digest_without_settings(self) -> str:
        """Unmoved by an edit to `[tool.tfbuild]`, so that a new test command only retests."""
        pyproject = {}
        if "pyproject.toml" in self.files:
            pyproject = read_toml(self._root / "pyproject.toml")
        for table in ("tfbuild", "cibuildwheel"):
            pyproject.get("tool", {}).pop(table, None)
        rest = self.digest_of(name for name in self.files if name not in SETTINGS_FILES)
        return digest(rest, repr(pyproject))

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The files that the globs name, or that lie in a folder which they name."""
        globs = [translate(each + below) for each in patterns for below in ("", "/*")]
        return list(filter(re.compile("|".join(globs)).match, self.files)) if globs else []

    def mounts(self) -> dict[str, Path]:
        return {path: host for each in self.repositories for path, host in each.mounts().items()}

    def freeze(self) -> Path:
        """A private copy, so that editing the project during a long run does no harm."""
        with self._lock:
            if self._frozen is None:
                folder = self._cache.folder()
                _copy(self._root, folder, self.files)
                for name, fingerprint in self.files.items():
                    if _fingerprint(f"{folder}/{name}") != fingerprint:
                        raise Error(f"{name} changed as the build began", "run it again")
                for name in self.matching(["pyproject.toml", "*/pyproject.toml"]):
                    _drop_byte_order_mark(folder / name)
                for repository in self.repositories:
                    repository.write(folder, self._git())
                self._frozen = folder
            return self._frozen

    def copy_to(self, folder: Path, only: Iterable[str] | None = None) -> None:
        frozen = self.freeze()
        _copy(frozen, folder, self.files if only is None else only)
        for repository in self.repositories if only is None else ():
            shutil.copytree(frozen / repository.path / ".git", folder / repository.path / ".git")


def _drop_byte_order_mark(path: Path) -> None:
    """Backends and test runners read only plain UTF-8."""
    if not path.is_symlink() and path.read_bytes().startswith(
        (BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE)
    ):
        path.write_bytes(read_text(path).encode())


def _skipper(root: Path, folders: Iterable[Path]) -> Callable[[str], bool]:
    inside = [folder.relative_to(root) for folder in folders if folder.is_relative_to(root)]
    prefixes = tuple(f"{folder}/" for folder in inside)
    wheels_at_top = "./" in prefixes

    def skip(name: str) -> bool:
        if wheels_at_top and name.endswith(".whl") and "/" not in name:
            return True
        return f"{name}/".startswith(prefixes) or any(part in _NEVER for part in name.split("/"))

    return skip


def _included(root: Path, patterns: Iterable[str]) -> Iterable[str]:
    for pattern in patterns:
        paths = [root] if pattern == "." else list(root.glob(pattern))
        if not paths:
            raise UsageError(
                f"include: nothing matches {pattern}", "make the file or drop the pattern"
            )
        for path in paths:
            inner = [path / name for name in walk(path)] if path.is_dir() else [path]
            yield from (str(each.relative_to(root)) for each in inner)


def _fingerprint(path: str) -> str | None:
    """The content and the one mode bit that git keeps; None for what cannot be copied."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return "l" + os.readlink(path)
    if not stat.S_ISREG(mode):
        return None
    hasher = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 16):
            hasher.update(block)
    return ("x" if mode & stat.S_IXUSR else "-") + hasher.hexdigest()


def _copy(source: Path, destination: Path, names: Iterable[str]) -> None:
    """Copies with fixed modes and times, which the host's umask and clock must not reach."""
    destination.mkdir(parents=True, exist_ok=True)
    made = {""}
    for name in names:
        old, new, parent = f"{source}/{name}", f"{destination}/{name}", os.path.dirname(name)
        if parent not in made:
            os.makedirs(f"{destination}/{parent}", exist_ok=True)
            made.add(parent)
        mode = os.lstat(old).st_mode
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(old), new)
            continue
        shutil.copyfile(old, new)
        os.chmod(new, 0o755 if mode & stat.S_IXUSR else 0o644)
        os.utime(new, (FILE_TIME, FILE_TIME))
