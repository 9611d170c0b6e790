"""The project's files that `test-sources` names."""

from tfbuild.errors import UsageError
from tfbuild.project.file_set import FileSet
from tfbuild.project.metadata import Project

SDIST_HINT = (
    "the sdist lacks a file that its tests name; build from a checkout, or set `test-command` and "
    "`test-sources` to what it has"
)


def matching_test_sources(project: Project, source: FileSet, pattern: str) -> list[str]:
    """Raises UsageError if no file matches."""
    if names := source.matching([pattern]):
        return names
    hint = SDIST_HINT if project.source.comes_from_sdist else "correct the path"
    raise UsageError(f"test-sources: the project has no {pattern}", hint)
