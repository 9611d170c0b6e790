"""The files that tell a backend how to build a project."""

import os
import re
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path

from tfbuild.project.metadata import Project
from tfbuild.util.text import MAX_TEXT_BYTES, read_start

# Each names a package and its version, for one build system.
MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "meson.build",
    "CMakeLists.txt",
    "Cargo.toml",
)
_BUILD_SCRIPTS = ("setup.py", "*build*.py", "*build*.sh", "CMakeLists.txt", "meson.build")
# Sources there are no sign of a language: Eigen has Fortran for its tests, and numpy for f2py's.
_OTHER_FOLDERS = re.compile(
    r"(?i)\..*|.*(test|example|bench|eigen).*|docs?|build|dist|node_modules|site-packages"
)
_DEPTH = 3
_COMMENT = re.compile(r"(?m)(^|\s)#.*")


def without_comments(script: str) -> str:
    return _COMMENT.sub("", script)


def build_scripts(project: Project, folders: set[Path]) -> Iterator[str]:
    """The text of those in these folders, and of the project's own backend."""
    paths = [path for folder in folders for name in _BUILD_SCRIPTS for path in folder.glob(name)]
    module = project.backend.partition(":")[0].replace(".", "/")
    paths += [project.folder / folder / f"{module}.py" for folder in project.backend_path]
    for path in filter(Path.is_file, sorted(paths)):
        yield read_start(path, MAX_TEXT_BYTES).decode(errors="replace")


def has_sources(project: Project, name: re.Pattern[str]) -> bool:
    """Whether a file with such a name lies near the top of the package."""
    for folder, subfolders, files in os.walk(project.folder):
        if any(map(name.fullmatch, files)):
            return True
        is_deepest = len(Path(folder).relative_to(project.folder).parts) == _DEPTH
        subfolders[:] = [] if is_deepest else filterfalse(_OTHER_FOLDERS.fullmatch, subfolders)
    return False


def folders_upwards(project: Project) -> list[Path]:
    """From the package's folder to the top of its repository."""
    folders = (project.folder, *project.folder.parents)
    return [folder for folder in folders if folder.is_relative_to(project.source.top)]
