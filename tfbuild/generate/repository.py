"""What workflows must know of the repository that a project is in."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tfbuild.project.git import Git
from tfbuild.util.digests import digest

WORKFLOW_FOLDER = ".github/workflows"
GITLAB_FOLDER = ".gitlab"
GITLAB_CI = ".gitlab-ci.yml"
_NAMES = ("presubmit", "nightly", "release", "lock-update", "runner-images")


@dataclass(frozen=True)
class Repository:
    home: Path  # the project's folder
    folder: str  # its place in the repository; empty at the root, and where git ignores it

    @classmethod
    def of(cls, home: Path) -> "Repository":
        if _git(home, "check-ignore", "-q", ".")[0] != 1:
            return cls(home, "")
        return cls(home, _git(home, "rev-parse", "--show-prefix")[1].rstrip("/\n"))

    @property
    def _way_up(self) -> str:
        return "../" * len(Path(self.folder).parts)

    @property
    def top(self) -> Path:
        return (self.home / self._way_up).resolve()

    @property
    def prefix(self) -> str:
        """Keeps the files, caches and branches of one repository's projects apart."""
        if not self.folder:
            return "tfbuild"
        name = re.sub(r"[^A-Za-z0-9_-]", "", self.folder.replace("/", "."))
        if name == self.folder:
            return f"tfbuild-{name}"
        return f"tfbuild-{name[-40:]}-{digest(self.folder)[:4]}"

    def workflow_files(self) -> dict[str, str]:
        """The path from the project of each that it can have. GitHub reads only the root's."""
        start = f"{self._way_up}{WORKFLOW_FOLDER}/{self.prefix}"
        return {name: f"{start}-{name}.yml" for name in _NAMES}

    def gitlab_file(self) -> str:
        """The path from the project of its pipeline."""
        return f"{self._way_up}{GITLAB_FOLDER}/{self.prefix}.yml"

    @property
    def usual_ci(self) -> str:
        """By its files, and where they do not tell, by its remote."""
        on_github = (self.top / WORKFLOW_FOLDER).is_dir()
        if on_github != (self.top / GITLAB_CI).is_file():
            return "github" if on_github else "gitlab"
        remote = _git(self.top, "config", "remote.origin.url")[1]
        return "gitlab" if re.match(r"(\w+://)?([^/@]*@)?[^/:]*gitlab", remote) else "github"

    @property
    def has_submodules(self) -> bool:
        return (self.top / ".gitmodules").is_file()

    @property
    def has_lfs(self) -> bool:
        return bool(self._files_with(r"^[^#]*filter=lfs", ".gitattributes"))

    @property
    def has_other_projects(self) -> bool:
        """Whether tfbuild builds another folder of it."""
        found = self._files_with(r"^\[tool\.tfbuild[].]", "pyproject.toml")
        return any(self.top / name != self.home / "pyproject.toml" for name in found)

    def _files_with(self, pattern: str, name: str) -> list[str]:
        """Those that are committed, or are about to be."""
        search = ("grep", "--untracked", "-lzE", pattern, "--", f":(glob)**/{name}")
        return _git(self.top, *search)[1].split("\0")[:-1]


def _git(folder: Path, *arguments: str) -> tuple[int | None, str]:
    """The exit status and the output; None for a machine without git."""
    program = shutil.which("git")
    if program is None:
        return None, ""
    finished = Git(Path(program)).run(folder, *arguments)
    return finished.status, finished.stdout.decode(errors="replace")
