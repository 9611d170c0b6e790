"""The git state that a version can be derived from, without the checkout's settings or hooks."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tfbuild.project.edits import edited_files
from tfbuild.project.git import Git
from tfbuild.project.kept_index import KeptIndex
from tfbuild.util.digests import digest

OBJECTS_MOUNT = "/opt/git"
MAX_HISTORY = 5000  # commits


@dataclass(frozen=True)
class Repository:
    """The git state of the project's repository, or of a submodule."""

    path: str  # within the snapshot: "" or a submodule's, with a closing slash
    commit: str
    branch: str
    tags: str
    shallow: str
    index: str
    objects: tuple[Path, ...]
    edited: frozenset[str]  # files that differ from the index
    staged: frozenset[str]  # entries of the index that differ from the commit

    @property
    def state(self) -> str:
        """A digest of all that git can tell a build."""
        index = os.fsencode(self.index)
        return digest(self.path, self.commit, self.branch, self.tags, self.shallow, index)

    def committed(self) -> set[str]:
        """The files that are as the commit has them, by their names in the snapshot."""
        tracked = {entry.partition("\t")[2] for entry in self.index.split("\0")[:-1]}
        return {self.path + name for name in tracked - self.edited - self.staged}

    def ages(self, top: Path, git: Git) -> dict[str, int]:
        """How many commits ago each file last changed, as far as the clone can tell."""
        folder = top / self.path
        commits = git.run(folder, "rev-list", "--date-order", f"-{MAX_HISTORY}", self.commit).stdout
        options = ("--stdin", "-r", "-c", "--root", "--name-only", "--no-renames", "-z")
        changes = git.run(folder, "diff-tree", *options, feed=commits).stdout
        numbers = {commit: number for number, commit in enumerate(commits.split())}
        ages: dict[bytes, int] = {}
        age = 0
        for field in changes.split(b"\0"):
            if field in numbers:
                age = numbers[field]
            else:
                ages.setdefault(field, age)
        return {self.path + os.fsdecode(name): age for name, age in ages.items()}

    def mounts(self) -> dict[str, Path]:
        """The object folders that the copy borrows, by their paths in the root."""
        return {
            f"{OBJECTS_MOUNT}/{digest(self.path)[:8]}-{number}": folder
            for number, folder in enumerate(self.objects)
        }

    def write(self, copy: Path, git: Git, remade: Iterable[str], kept: KeptIndex | None) -> None:
        """Gives the copy a .git of its own that borrows the objects, read-only.

        Git finds the same files edited there as in the checkout, whatever filters, line ends or
        sparse patterns the checkout has. `remade` files stay as they are in its eyes too.
        """
        folder = copy / self.path
        for name in ("objects/info", "refs"):
            (folder / ".git" / name).mkdir(parents=True)
        for name, content in self._files().items():
            (folder / ".git" / name).write_bytes(os.fsencode(content))
        alternates = folder / ".git/objects/info/alternates"
        alternates.write_bytes(b"".join(bytes(each) + b"\n" for each in self.objects))
        git = replace(git, reads_user_config=False)
        self._write_index(folder, git, kept)
        unchanged = set(git.names(folder, "--modified")) - self.edited
        unchanged |= {name.removeprefix(self.path) for name in self.committed() & set(remade)}
        if unchanged:
            git.fields(
                folder, "update-index", "--assume-unchanged", "-z", "--stdin", paths=unchanged
            )
        alternates.write_text("\n".join(self.mounts()) + "\n")

    def _write_index(self, folder: Path, git: Git, kept: KeptIndex | None) -> None:
        index_file = folder / ".git/index"
        entries = kept.restore(index_file, self.index) if kept else self.index
        git.text(folder, "update-index", "-z", "--index-info", feed=os.fsencode(entries))
        git.run(folder, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
        if kept:
            kept.save(index_file, self.index)

    def _files(self) -> dict[str, str]:
        sha256 = len(self.commit) == 64
        config = [
            "[core]",
            f"repositoryformatversion = {int(sha256)}",
            "abbrev = 7",  # the default depends on how many objects a clone has
            "checkStat = minimal",  # each step's copy has inodes of its own
            "trustctime = false",
            "[submodule]",
            "active = .",
        ]
        if sha256:
            config += ["[extensions]", "objectformat = sha256"]
        head = f"{self.commit} {self.branch}\n" if self.branch else ""
        files = {
            "HEAD": f"ref: {self.branch}\n" if self.branch else f"{self.commit}\n",
            "packed-refs": head + self.tags,
            "config": "\n".join(config) + "\n",
        }
        if self.shallow:
            files["shallow"] = self.shallow
        return files


def read_repository(top: Path, path: str, index: list[str], git: Git) -> Repository | None:
    """None if nothing is committed yet."""
    folder = top / path
    facts = git.run(folder, "rev-parse", "--git-common-dir", "HEAD", "--symbolic-full-name", "HEAD")
    if facts.status:
        return None
    common, commit, branch, _ = os.fsdecode(facts.stdout).rsplit("\n", 3)
    store = (folder / common).resolve()
    tags = git.text(
        folder, "for-each-ref", "--merged=HEAD", "--format=%(objectname) %(refname)", "refs/tags"
    )
    staged = git.fields(folder, "diff-index", "--cached", "--name-only", "-z", commit, "--")
    return Repository(
        path=path,
        commit=commit,
        branch=branch.removeprefix("HEAD"),
        tags=tags,
        shallow=(store / "shallow").read_text() if (store / "shallow").is_file() else "",
        index="".join(entry + "\0" for entry in index),
        objects=tuple(_object_folders(store / "objects", set())),
        edited=edited_files(folder, git),
        staged=frozenset(staged),
    )


def _object_folders(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder)
    yield folder
    alternates = folder / "info/alternates"
    if not alternates.is_file():
        return
    for line in os.fsdecode(alternates.read_bytes()).splitlines():
        other = (folder / line).resolve()
        if other.is_dir() and other not in seen:
            yield from _object_folders(other, seen)
