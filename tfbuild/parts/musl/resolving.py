"""Telling from a project's files that its builds for musl will compile C++."""

import re
from dataclasses import replace

from tfbuild.locks.declared import Declared
from tfbuild.project.build_systems import build_scripts, has_sources, without_comments
from tfbuild.resolve.extension import ResolveExtension
from tfbuild.resolve.requirements import Requirements

_CXX_SOURCE = re.compile(r".+\.(cc|cpp|cxx)")
_NAMES_CXX = re.compile(r"""(?i)["']c(\+\+|pp)["']|\.(cc|cpp|cxx)\b|\bCXX\b|pybind11""")


class MuslResolving(ResolveExtension):
    def settle(self, requirements: Requirements, declared: Declared | None) -> Requirements:
        """This only saves an attempt: a build that turns out to need the runtime gets it too."""
        project = requirements.project
        target = requirements.target
        if project is None or not target.platform.is_musl or target.has_gcc_runtime:
            return requirements
        scripts = map(without_comments, build_scripts(project, {project.folder}))
        if any(map(_NAMES_CXX.search, scripts)) and has_sources(project, _CXX_SOURCE):
            return replace(requirements, target=replace(target, has_gcc_runtime=True))
        return requirements


EXTENSION = MuslResolving()
