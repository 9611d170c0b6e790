"""Whether a project's files show that it needs Fortran."""

import os
import re
from itertools import filterfalse
from pathlib import Path

from tfbuild.plan import brings
from tfbuild.project.build_systems import build_scripts, without_comments
from tfbuild.project.metadata import Project
from tfbuild.resolve.extension import ResolveExtension, build_hooks_of, tools_of
from tfbuild.settings.config import Config

_NAMES_FORTRAN = re.compile(r"(?i)fortran|f2py|\.f(90|95|03|08)\b")
_SOURCE = re.compile(r"(?i).+\.(f|for|ftn|f90|f95|f03|f08|pyf)")
# Sources there are no sign: Eigen has some for its own tests, and numpy for f2py's.
_OTHER_FOLDERS = re.compile(
    r"(?i)\..*|.*(test|example|bench|eigen).*|docs?|build|dist|node_modules|site-packages"
)
_DEPTH = 3


class FortranResolving(ResolveExtension):
    language = "fortran"
    build_variables = "FC?FLAGS"

    def is_needed_by(self, project: Project) -> bool:
        """A script at its top names it, or it has sources. A wrong yes costs only a download."""
        scripts = build_scripts(project, {project.folder})
        return any(map(_names_fortran, scripts)) or _has_sources(project.folder)

    def is_wanted(self, project: Project, config: Config) -> bool:
        if brings(tools_of(config), self.language):
            return False
        return any(map(_names_fortran, build_hooks_of(config))) or self.is_needed_by(project)


EXTENSION = FortranResolving()


def _names_fortran(script: str) -> bool:
    """Whether a script or a hook speaks of the language, a compiler of it or a source."""
    return bool(_NAMES_FORTRAN.search(without_comments(script)))


def _has_sources(top: Path) -> bool:
    for folder, subfolders, files in os.walk(top):
        if any(map(_SOURCE.fullmatch, files)):
            return True
        is_deepest = len(Path(folder).relative_to(top).parts) == _DEPTH
        subfolders[:] = [] if is_deepest else filterfalse(_OTHER_FOLDERS.fullmatch, subfolders)
    return False
