"""The git state that a version can be derived from, without the checkout's settings or hooks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfbuild import events, process
from tfbuild.errors import Error
from tfbuild.files import digest, walk

OBJECTS_MOUNT = "/opt/git"
_SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Git:
    program: Path

    def run(self, folder: Path, *arguments: str, feed: bytes | None = None) -> process.Finished:
        # No command used here runs anything that a repository configures, whoever owns it.
        options = ["-c", "safe.directory=*", "-c", "core.fsmonitor=false", "--no-optional-locks"]
        kept = {
            name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME") if name in os.environ
        }
        return process.run([self.program, *options, *arguments], cwd=folder, env=kept, feed=feed)

    def text(self, folder: Path, *arguments: str, feed: bytes | None = None) -> str:
        finished = self.run(folder, *arguments, feed=feed)
        if finished.status:
            raise Error(f"git {arguments[0]} failed in {folder}: {finished.complaint}")
        return os.fsdecode(finished.stdout)

    def names(self, folder: Path, *arguments: str) -> list[str]:
        return self.text(folder, "ls-files", "-z", *arguments).split("\0")[:-1]


@dataclass(frozen=True)
class Repository:
    path: str  # within the project: "" or a submodule's, with a closing slash
    commit: str
    branch: str
    tags: str
    shallow: str
    index: str
    objects: tuple[Path, ...]

    @property
    def state(self) -> str:
        index = os.fsencode(self.index)
        return digest(self.path, self.commit, self.branch, self.tags, self.shallow, index)

    def mounts(self) -> dict[str, Path]:
        return {
            f"{OBJECTS_MOUNT}/{digest(self.path)[:8]}-{number}": folder
            for number, folder in enumerate(self.objects)
        }

    def write(self, project: Path, git: Git) -> None:
        """Gives the copy a .git of its own that borrows the objects, read-only."""
        folder = project / self.path / ".git"
        for name in ("objects/info", "refs"):
            (folder / name).mkdir(parents=True)
        head = f"{self.commit} {self.branch}\n" if self.branch else ""
        sha256 = len(self.commit) == 64
        contents = {
            "HEAD": f"ref: {self.branch}\n" if self.branch else f"{self.commit}\n",
            "packed-refs": head + self.tags,
            # The default length of a short hash depends on how many objects a clone has.
            "config": f"[core]\nrepositoryformatversion = {int(sha256)}\nabbrev = 7\n"
            + "[submodule]\nactive = .\n"
            + ("[extensions]\nobjectformat = sha256\n" if sha256 else ""),
        } | ({"shallow": self.shallow} if self.shallow else {})
        for name, content in contents.items():
            (folder / name).write_bytes(os.fsencode(content))
        git.text(folder.parent, "update-index", "-z", "--index-info", feed=os.fsencode(self.index))
        (folder / "objects/info/alternates").write_text("\n".join(self.mounts()) + "\n")


def list_project(root: Path, git: Git) -> tuple[list[str], list[Repository]] | None:
    """What git tracks or would track, submodules included; None if git does not see `root`."""
    if git.run(root, "rev-parse", "--is-inside-work-tree").stdout.strip() != b"true":
        return None
    if not (root / ".git").exists() and git.run(root, "check-ignore", "-q", ".").status == 0:
        return None
    repositories: list[Repository] = []
    return list(_list_tree(root, "", git, repositories)), repositories


def _list_tree(root: Path, path: str, git: Git, repositories: list[Repository]) -> Iterator[str]:
    folder = root / path
    staged = git.names(folder, "--stage")
    if (folder / ".git").exists() and (repository := _read(folder, path, staged, git)):
        repositories.append(repository)
    nested = []
    for entry in staged:
        name = entry.partition("\t")[2]
        if entry.startswith(_SUBMODULE_MODE):
            nested.append(name + "/")
        else:
            yield path + name
    for name in git.names(folder, "--others", "--exclude-standard"):
        if name.endswith("/"):
            nested.append(name)
        else:
            yield path + name
    for name in nested:
        if (folder / name / ".git").exists():
            yield from _list_tree(root, path + name, git, repositories)
        elif (folder / name).is_dir():
            yield from (f"{path}{name}{inner}" for inner in _unchecked_submodule(folder / name))


def _unchecked_submodule(folder: Path) -> list[str]:
    names = list(walk(folder))
    if not names:
        events.warn(f"submodule {folder.name} is empty; `git submodule update --init` fills it")
    return names


def _read(folder: Path, path: str, staged: list[str], git: Git) -> Repository | None:
    facts = git.run(folder, "rev-parse", "--git-common-dir", "HEAD", "--symbolic-full-name", "HEAD")
    if facts.status:
        return None  # nothing is committed yet
    common, commit, branch = os.fsdecode(facts.stdout).splitlines()
    store = (folder / common).resolve()
    tags = git.text(
        folder, "for-each-ref", "--merged=HEAD", "--format=%(objectname) %(refname)", "refs/tags"
    )
    shallow = (store / "shallow").read_text() if (store / "shallow").is_file() else ""
    index = "".join(entry + "\0" for entry in staged)
    objects = tuple(_object_folders(store / "objects"))
    return Repository(path, commit, branch.removeprefix("HEAD"), tags, shallow, index, objects)


def _object_folders(folder: Path) -> Iterator[Path]:
    yield folder
    alternates = folder / "info/alternates"
    for line in alternates.read_text().splitlines() if alternates.is_file() else ():
        if (folder / line).is_dir() and line:
            yield from _object_folders((folder / line).resolve())
