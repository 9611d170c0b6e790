"""Telling what tfbuild wrote in a project's folder from the project's own files."""

import posixpath
from collections.abc import Iterable
from pathlib import Path

from tfbuild.project.checkout import Checkout

_NEVER = frozenset((".git", "__pycache__", ".tfbuild", ".tfbuildrc.user"))
_DELIVERED = (".whl", ".tar.gz")
_CODE = (".py", ".pyi", ".pyx", ".pxd", ".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".rs", ".f90")


class Outputs:
    """tfbuild's own folders, which builds do not see unless they also hold the project's files."""

    def __init__(self, root: Path, outputs: Iterable[Path], cache: Path) -> None:
        self._root = root
        folders = [*outputs, cache]
        self._shared = {f"{each}/" for each in folders if root.is_relative_to(each)}
        self._hidden = tuple({f"{each}/" for each in folders} - self._shared)
        self._cache = f"{cache}/"
        self._tracked: set[str] = set()

    def is_never_source(self, path: str) -> bool:
        """What can be told before the checkout is read."""
        inner = path.removeprefix(f"{self._root}/")
        if inner == path:
            inner = posixpath.relpath(path, self._root)
        is_cached = self._cache not in self._shared and f"{path}/".startswith(self._cache)
        return is_cached or not _NEVER.isdisjoint(inner.split("/"))

    def share_with_source(self, checkout: Checkout) -> None:
        """Stops hiding an output folder that has tracked files or code, or is in a package."""
        top = f"{checkout.top}/"
        for folder in self._hidden:
            if not folder.startswith(top) or folder == self._cache:
                continue
            start = folder.removeprefix(top)
            inside = [name for name in checkout.names if name.startswith(start)]
            inside = [name for name in inside if not self.is_never_source(top + name)]
            tracked = set(inside) - checkout.untracked if checkout.uses_git else set()
            in_package = Path(folder).with_name("__init__.py").is_file()
            if tracked or in_package or any(name.endswith(_CODE) for name in inside):
                self._shared.add(folder)
                self._tracked |= {top + name for name in tracked}
        self._hidden = tuple(set(self._hidden) - self._shared)

    def skips(self, path: str) -> bool:
        """Whether builds are not to see this path."""
        if path.endswith(_DELIVERED) and path not in self._tracked:
            folder = posixpath.dirname(path) + "/"
            is_top = self._root.is_relative_to(folder)  # where a project keeps its own archives
            if folder in self._shared and (path.endswith(".whl") or not is_top):
                return True
        return f"{path}/".startswith(self._hidden) or self.is_never_source(path)
