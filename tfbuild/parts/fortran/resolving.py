"""Whether a project's files show that it needs Fortran."""

import re

from tfbuild.plan import brings
from tfbuild.project.build_systems import build_scripts, has_sources, without_comments
from tfbuild.project.metadata import Project
from tfbuild.resolve.extension import ResolveExtension, build_hooks_of, tools_of
from tfbuild.settings.config import Config

_NAMES_FORTRAN = re.compile(r"(?i)fortran|f2py|\.f(90|95|03|08)\b")
_SOURCE = re.compile(r"(?i).+\.(f|for|ftn|f90|f95|f03|f08|pyf)")


class FortranResolving(ResolveExtension):
    language = "fortran"
    build_variables = "FC?FLAGS"

    def is_needed_by(self, project: Project) -> bool:
        """A script at its top names it, or it has sources. A wrong yes costs only a download."""
        scripts = build_scripts(project, {project.folder})
        return any(map(_names_fortran, scripts)) or has_sources(project, _SOURCE)

    def is_wanted(self, project: Project, config: Config) -> bool:
        if brings(tools_of(config), self.language):
            return False
        return any(map(_names_fortran, build_hooks_of(config))) or self.is_needed_by(project)


EXTENSION = FortranResolving()


def _names_fortran(script: str) -> bool:
    """Whether a script or a hook speaks of the language, a compiler of it or a source."""
    return bool(_NAMES_FORTRAN.search(without_comments(script)))
