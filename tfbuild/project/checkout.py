"""Which files make up a project's source, and where they come from."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfbuild.project.git import Git
from tfbuild.project.repository import Repository, read_repository
from tfbuild.project.source import Source
from tfbuild.util import events
from tfbuild.util.trees import walk

_SUBMODULE_MODE = "160000"
# Where each builds. A folder of that name may be anyone's, unless it holds what the glob matches.
_BUILD_OUTPUT = {
    "setuptools": (
        re.compile(r"((?:.*/)?build)/(?:lib|temp|bdist)(?:\.[^/]+)?(?:/|$)"),
        "*.linux-*",
    ),
    "cargo": (re.compile(r"((?:.*?/)??target)/"), ".rustc_info.json"),
}


@dataclass
class Checkout:
    """The names of a project's files, and the repositories that they are in."""

    top: Path  # the project's folder, or the repository's if the project is in a subfolder
    subfolder: str  # "" or the project's, with a closing slash
    origin: str  # tells this project from others, in a way that its files cannot claim
    names: list[str] = field(default_factory=list)  # relative to `top`, as are the next
    untracked: set[str] = field(default_factory=set)  # those of `names` that git would track
    ignored: list[str] = field(default_factory=list)  # a whole folder ends in a slash
    empty_submodules: list[str] = field(default_factory=list)
    repositories: list[Repository] = field(default_factory=list)  # parents first
    uses_git: bool = True


def read_checkout(source: Source, git: Callable[[], Git], skip: Callable[[str], bool]) -> Checkout:
    """What git tracks or would track, submodules included; without git, everything.

    `skip` gets a path, and says whether to stay out of it.
    """
    root = source.root
    in_git = any((folder / ".git").exists() for folder in (root, *root.parents))
    top = _top_of(root, git()) if in_git and not source.is_sdist else None
    if top is None:
        return _whole_folder(source, skip)
    subfolder = "" if top == root else f"{root.relative_to(top)}/"
    checkout = Checkout(top, subfolder, _origin(top, git()))
    _add_tree(checkout, "", git())
    return checkout


def _top_of(root: Path, git: Git) -> Path | None:
    """The folder to copy, or None if git does not see `root`."""
    answer = git.run(root, "rev-parse", "--show-toplevel")
    top = Path(os.fsdecode(answer.stdout).removesuffix("\n"))
    if answer.status or not root.is_relative_to(top):
        if (root / ".git").exists():
            events.warn(f"builds see no repository, as git cannot read it: {answer.error_text}")
        return None
    if top == root or git.names(root):
        return top
    if git.run(root, "check-ignore", "-q", ".").status == 0:
        return None
    events.warn(
        f"git tracks nothing in {root}, so builds see neither the repository at {top} nor the "
        "files above the project; `git add` it if they should"
    )
    return root


def _origin(top: Path, git: Git) -> str:
    """Clones of one remote are one project, and so are a repository and its worktrees."""
    if not (top / ".git").exists():
        return str(top)
    remote = os.fsdecode(git.run(top, "config", "--local", "remote.origin.url").stdout.strip())
    if ":" in remote:
        return re.sub(r"://[^/]*@", "://", remote)  # a token there changes with each job
    place = remote or git.text(top, "rev-parse", "--git-common-dir").removesuffix("\n")
    return os.path.realpath(top / place).removesuffix("/.git")


def _whole_folder(source: Source, skip: Callable[[str], bool]) -> Checkout:
    root = source.root
    names = walk(root, lambda name: skip(f"{root}/{name}"), empty_folders=True)
    kept = list(_without_build_output(root, names))
    return Checkout(root, "", str(source.given), kept, uses_git=False)


def _without_build_output(folder: Path, names: Iterable[str]) -> Iterable[str]:
    """A build would take what this machine's compiler made for up to date, and ship it."""
    for builder, (pattern, sign) in _BUILD_OUTPUT.items():
        names = _without_output_of(builder, pattern, sign, folder, names)
    return names


def _without_output_of(
    builder: str, pattern: re.Pattern[str], sign: str, folder: Path, names: Iterable[str]
) -> Iterator[str]:
    is_output: dict[str, bool] = {}
    for name in names:
        found = pattern.match(name)
        if found and found[1] not in is_output:
            is_output[found[1]] = any((folder / found[1]).glob(sign))
            if is_output[found[1]]:
                events.note(f"left out what {builder} built in {found[1]}/")
        if not (found and is_output[found[1]]):
            yield name


def _add_tree(checkout: Checkout, path: str, git: Git) -> None:
    folder = checkout.top / path
    index = git.names(folder, "--stage")
    if (folder / ".git").exists() and (
        repository := read_repository(checkout.top, path, index, git)
    ):
        checkout.repositories.append(repository)
    tracked = [
        entry.partition("\t")[2] + ("/" if entry.startswith(_SUBMODULE_MODE) else "")
        for entry in index
    ]
    untracked = git.names(folder, "--others", "--exclude-standard")
    checkout.untracked.update(path + name for name in untracked)
    for name in dict.fromkeys((*tracked, *_without_build_output(folder, untracked))):
        if not name.endswith("/"):
            checkout.names.append(path + name)
        elif (folder / name / ".git").exists():
            _add_tree(checkout, path + name, git)
        elif (folder / name).is_dir():
            _add_plain_submodule(checkout, path + name)
    ignored = git.names(folder, "--others", "--ignored", "--exclude-standard", "--directory")
    checkout.ignored += [path + name for name in ignored]


def _add_plain_submodule(checkout: Checkout, path: str) -> None:
    names = [path + name for name in walk(checkout.top / path)]
    if not names:
        checkout.empty_submodules.append(path[:-1])
        events.warn(f"submodule {path[:-1]} is empty; `git submodule update --init` fills it")
    checkout.names += names or [path[:-1]]
