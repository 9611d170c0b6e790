"""Refusing a version that the backend made up, as git had no tag to give it."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from packaging.version import Version

from tfbuild.project.build_systems import MANIFESTS
from tfbuild.project.metadata import Project
from tfbuild.project.repository import Repository
from tfbuild.project.source import read_pyproject
from tfbuild.steps.build.packages import NamedFiles
from tfbuild.wheels.findings import Finding, error

_ASKS_GIT = re.compile(
    r"setuptools[-_]scm|use_scm_version|hatch[-_]vcs|versioneer|versioningit|dunamai|miniver|\bpbr\b"
    r"|(dynamic|git|vcs)[-_]versioning|source *= *.scm|git\W{1,6}describe|\bdescribe\W+--tags"
    r"|GIT_EXECUTABLE\W+describe",
    re.IGNORECASE,
)
_NAMED_FOR_VERSION = re.compile(r".*version.*|__(init|about)__\.py", re.IGNORECASE)
_WAIVE = 'if the version is right, set waive = "version"'


def check_version(
    project: Project,
    repositories: Sequence[Repository],
    source: NamedFiles,
    version: str,
    variables: str,
) -> Iterator[Finding]:
    """`variables` is the text of those that the build was given, where a version may be set."""
    is_static = "version" in read_pyproject(project.folder).get("project", {})
    repository = next((repository for repository in repositories if not repository.path), None)
    is_whole = repository and not repository.shallow
    if is_static or is_whole or project.source.comes_from_sdist or version in variables:
        return
    parsed = Version(version)
    if repository and re.search(
        rf"refs/tags/\D*{re.escape(parsed.base_version)}\b", repository.tags
    ):
        return
    has_tag = bool(repository and re.search(r"refs/tags/\S*\d\.\d", repository.tags))
    is_between_tags = parsed.is_devrelease or parsed.is_postrelease or parsed.local
    # What the tools say when they find nothing: 0.0.0, 0+untagged, 0.1.dev1.
    is_default = not any(parsed.release) or (parsed.release <= (0, 1) and is_between_tags)
    is_counted = repository and not has_tag and is_between_tags and not _is_written(parsed, source)
    if not (is_default or is_counted) or not _ASKS_GIT.search(source.build_scripts):
        return
    if repository:
        cause = "this is a shallow clone without its tag"
        remedy = "run `git fetch --unshallow --tags`, or check out with `fetch-depth: 0`"
    else:
        cause = "this folder has no repository"
        remedy = "build from a clone, or from an sdist"
    message = f"the version {version} is made up: it comes from git, and {cause}"
    yield error("version", message, f"{remedy}; {_WAIVE}")


def _is_written(version: Version, source: NamedFiles) -> bool:
    """Whether the source spells the release, to which the build only adds a commit."""
    literal = re.compile(rf"(?<![\w.]){re.escape(version.base_version)}(?!\.?\d)")
    names = (name for name in source.names if _may_hold_version(posixpath.basename(name)))
    return any(literal.search(source.text(name)) for name in names)


def _may_hold_version(file_name: str) -> bool:
    return file_name in MANIFESTS or bool(_NAMED_FOR_VERSION.fullmatch(file_name))
