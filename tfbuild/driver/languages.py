"""The defaults that follow from the project's files: its languages, and their tools' versions."""

from tfbuild.project.metadata import Project
from tfbuild.resolve.extension import resolve_extensions
from tfbuild.settings.config import Config, assign
from tfbuild.settings.model import specs


def with_languages(project: Project, config: Config) -> Config:
    """The same settings, above those defaults."""
    extensions = resolve_extensions()
    if not config.origins("language") and (
        found := [part.language for part in extensions if part.is_wanted(project, config)]
    ):
        config = Config((assign(specs()["language"], found, "the project's files"),)) + config
    for extension in extensions:
        config = extension.default_settings(project, config) + config
    return config
