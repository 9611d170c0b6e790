"""Deciding that a release may go up: all of it, or nothing that the index would regret."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.version import InvalidVersion, Version

from tfbuild.cache import Cache
from tfbuild.errors import Error, UsageError
from tfbuild.release import pypi
from tfbuild.release.other_platforms import OtherWheels
from tfbuild.release.runs import Problem, Release
from tfbuild.release.upload import UploadIndex
from tfbuild.settings import values
from tfbuild.util import events
from tfbuild.wheels.agreement import check_agreement
from tfbuild.wheels.wheel import name_of_file, parse_name, read_metadata, requirements_of

_RERUN = "rerun the jobs that are named"
_MEND = "mend that, and build again"


def publishable_files(
    release: Release, repository: UploadIndex, tag: str, cache: Cache
) -> list[Path]:
    """In the order of upload. Refuses a release that is incomplete, failed or inconsistent."""
    _refuse(release.problems() or _disagreements(release), _RERUN)
    others = OtherWheels(release, cache)
    _refuse(others.problems, _RERUN)
    for path in release.strays():
        events.warn(
            f"leaving out {path}, as neither a manifest nor other-platforms asks for it; if it "
            "belongs to the release, upload it with twine"
        )
    # An index's own size limit then stops the first file. An installer that found only the sdist
    # would try to compile.
    files = sorted([*release.files(), *others.files], key=lambda path: -path.stat().st_size)
    files.sort(key=lambda path: path.suffix != ".whl")
    if tag:
        _refuse(_unlike_tag(files, tag), "set the project's version, and tag that commit")
    if repository.is_pypi:
        _refuse(pypi.content_problems(files, cache), _MEND)
    return files


def require_room(
    release: Release,
    repository: UploadIndex,
    files: Sequence[Path],
    listing: pypi.Listing,
    *,
    has_raised_limits: bool,
) -> None:
    """Refuses files that PyPI would not add to what it has."""
    problems = list(pypi.closed_releases(files, listing))
    if not has_raised_limits:
        limits = (values.size(build.result.settings.get("max-size", 0)) for build in release.builds)
        problems += pypi.size_problems(files, listing, max(limits))
    if repository.is_trusted:
        problems += pypi.uncreatable_projects(listing)
    _refuse(problems, "")


def _refuse(problems: Iterable[Problem], hint: str) -> None:
    if lines := list(map(str, problems)):
        raise Error("nothing was uploaded:\n" + "\n".join(lines), hint)


def _disagreements(release: Release) -> Iterator[Problem]:
    if not release.builds:
        yield Problem("the folders", "hold no build of tfbuild's")
    manifests = [build.manifest for build in release.builds]
    commits = {
        (manifest.source.commit if manifest.source else None, manifest.date)
        for manifest in manifests
    }
    if len(commits) > 1:
        yield Problem("the jobs", "built different commits, or for different dates")
    else:
        yield from _other_sources(release)
    first: dict[tuple[str, str], str] = {}
    results = (build.result for build in release.builds)
    for wheel, variant in dict.fromkeys(
        (result.wheel, result.variant) for result in results if result.wheel
    ):
        name = parse_name(wheel)
        other = first.setdefault((name.distribution, variant), wheel)
        if parse_name(other).version != name.version:
            yield Problem(wheel, f"has another version than {other}")
    wheels = (path for path in release.files() if path.suffix == ".whl")
    for path, finding in check_agreement(
        {path: requirements_of(read_metadata(path)) for path in wheels}
    ):
        yield Problem(path.name, finding.message)


def _other_sources(release: Release) -> Iterator[Problem]:
    """A manifest has the digest of its first target's source, which `include` adds to."""
    first: dict[str, tuple[str, Path]] = {}
    for folder, manifest in {build.folder: build.manifest for build in release.builds}.items():
        if manifest.source and (digest := manifest.source.without_outputs):
            include = str(manifest.targets[0].settings.get("include"))
            expected, other = first.setdefault(include, (digest, folder))
            if digest != expected:
                yield Problem(str(folder), f"was built from a different source than {other}")


def _unlike_tag(files: Sequence[Path], tag: str) -> Iterator[Problem]:
    """A variant's local version is its own."""
    wanted = version_of_tag(tag)
    if wanted is None:
        raise UsageError(f"the tag {tag} is no version", "tag a release like v1.2.3")
    versions = {name_of_file(path.name)[1]: path for path in files}
    for version, path in versions.items():
        if Version(version.public) != Version(wanted.public):
            yield Problem(path.name, f"has the version {version}, but the tag is {tag}")


def version_of_tag(tag: str) -> Version | None:
    """The longest end of it that is one, as in v1.2, lz4-v1.2 and tools/1.2-rc1."""
    for start in re.finditer(r"^|[-_/@]", tag):
        with suppress(InvalidVersion):
            return Version(tag[start.end() :])
    return None
