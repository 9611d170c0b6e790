"""The version of Bazel that a project's files ask for."""

import re
from pathlib import Path

from tfbuild.project.build_systems import folders_upwards
from tfbuild.project.metadata import Project
from tfbuild.resolve.extension import ResolveExtension, tools_of
from tfbuild.settings.config import Config, assign
from tfbuild.settings.model import specs
from tfbuild.util.text import read_text


class BazelResolving(ResolveExtension):
    def default_settings(self, project: Project, config: Config) -> Config:
        """Only its major, as conda-forge lacks many releases."""
        files = (folder / ".bazelversion" for folder in folders_upwards(project))
        file = next(filter(Path.is_file, files), None) if "bazel" in tools_of(config) else None
        if file and (major := re.search(r"(?m)^\s*(\d+)\.", read_text(file))):
            return Config((assign(specs()["bazel"], major[1], file.name),))
        return Config(())


EXTENSION = BazelResolving()
