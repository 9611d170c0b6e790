"""The files, folders and sources that actions name by their digests."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tfbuild.project.frozen import FrozenSource
from tfbuild.steps.action import SourceState
from tfbuild.util.digests import digest, sha256_of


@dataclass(frozen=True)
class Tree:
    """A read-only file or folder. `find` fetches or makes it, and a cached step never calls it."""

    digest: str
    find: Callable[[], Path]
    is_file: bool = False


def tree_at(path: Path) -> Tree:
    """A folder is known by its place alone, so only a step that is never reused may have one."""
    key = digest(path) if path.is_dir() else digest(path.name, sha256_of(path))
    return Tree(key, lambda: path, is_file=not path.is_dir())


class Trees:
    """All that one run's actions have named."""

    def __init__(self) -> None:
        self._trees: dict[str, Tree] = {}
        self._sources: dict[SourceState, Callable[[], FrozenSource]] = {}

    def add(self, tree: Tree) -> str:
        self._trees[tree.digest] = tree
        return tree.digest

    def add_source(self, state: SourceState, freeze: Callable[[], FrozenSource]) -> SourceState:
        self._sources[state] = freeze
        return state

    def path(self, key: str) -> Path:
        return self._trees[key].find()

    def is_file(self, key: str) -> bool:
        return self._trees[key].is_file

    def source(self, state: SourceState) -> FrozenSource:
        return self._sources[state]()
