"""The private copy of a source, from which each step's own copy is made."""

import shutil
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from tfbuild.project.copies import Copies, copy_files
from tfbuild.project.file_set import FileSet
from tfbuild.project.metadata import Project, read_project
from tfbuild.project.repository import Repository
from tfbuild.project.source import Source, read_pyproject
from tfbuild.project.source_files import SourceFile


@dataclass
class FrozenSource(FileSet):
    """All that a step can learn of the source. It knows nothing of the user's checkout."""

    top: Path
    subfolder: str
    files: Mapping[str, SourceFile]
    repositories: Sequence[Repository]
    times: Mapping[str, int]
    ambiguous_cython_output: Set[str]  # that may or may not be older than its source
    is_sdist: bool
    copies: Copies | None  # of a large tree
    git_state: Future[None] | None = None  # done once each .git in `top` is written

    def finished(self) -> "FrozenSource":
        """Waits until `top` is complete. What it returns holds nothing of this machine's run."""
        if self.git_state:
            self.git_state.result()
        return replace(self, copies=None, git_state=None)

    def only(self, names: Iterable[str]) -> "FrozenSource":
        """These files alone, without the git state."""
        files = {name: self.files[name] for name in names}
        return replace(self, files=files, repositories=(), copies=None)

    def read_project(self, package: str) -> Project:
        root = self.top / self.subfolder
        source = Source(root, root, self.top, self.is_sdist, read_pyproject(root))
        return read_project(source, package)

    def mounts(self) -> dict[str, Path]:
        """The git objects that a copy borrows, by their paths in the root."""
        return {
            path: host
            for repository in self.repositories
            for path, host in repository.mounts().items()
        }

    def copy_to(self, folder: Path) -> None:
        """Copies the files and the git state."""
        if self.copies:
            self.copies.make(self.top, folder, self.files, self.times)
        else:
            copy_files(self.top, folder, self.files, self.times)
        (folder / self.subfolder).mkdir(parents=True, exist_ok=True)
        for repository in self.finished().repositories:
            shutil.copytree(self.top / repository.path / ".git", folder / repository.path / ".git")

    def copy_from_project(self, folder: Path, names: Iterable[str]) -> None:
        """Copies files of the project, each to the place that it has there."""
        chosen = {name.removeprefix(self.subfolder): self.times[name] for name in names}
        copy_files(self.top / self.subfolder, folder, chosen, chosen)

    def release(self, folder: Path) -> None:
        """For a copy that nothing uses any longer. What is intact in it may serve the next."""
        if self.copies:
            self.copies.keep(folder)
