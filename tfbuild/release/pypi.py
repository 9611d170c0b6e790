"""What PyPI would refuse part-way through a release, found before the first upload."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packaging.version import InvalidVersion, Version
from rich import filesize

from tfbuild import archives
from tfbuild.cache import Cache
from tfbuild.errors import abbreviate
from tfbuild.indexes.simple_api import File
from tfbuild.release.runs import Problem
from tfbuild.util.text import read_start
from tfbuild.wheels import pypi_rules
from tfbuild.wheels.check_package import PYPI_LIMIT
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, name_of_file, parse_name, read_from_dist_info

Listing = Mapping[str, Sequence[File] | None]  # by project; None for one that the index lacks
_PROJECT_LIMIT = 10 << 30
_OPEN_DAYS = 14
_RAISED = "if PyPI has raised it, pass --raised-limits"
_RATIO_LIMIT = 50
_RATIO_FROM = 64 << 20


def content_problems(files: Sequence[Path], cache: Cache) -> Iterator[Problem]:
    """Each cause once, with the first file that has it."""
    first: dict[str, Path] = {}
    for path in files:
        for refused in _refusals(path, cache):
            first.setdefault(refused, path)
    return (Problem(path.name, f"PyPI refuses {refused}") for refused, path in first.items())


def _refusals(path: Path, cache: Cache) -> Iterator[str]:
    if name_of_file(path.name)[1].local:
        yield "a local version; see variant-mark"
    if path.suffix != ".whl":
        with cache.scratch() as scratch:
            metadata = read_start(archives.extract(path, scratch) / "PKG-INFO", MAX_METADATA_BYTES)
        yield from pypi_rules.metadata_refusals(metadata)
        return
    yield from pypi_rules.metadata_refusals(read_from_dist_info(path, "METADATA") or b"")
    platforms = sorted({tag.platform for tag in parse_name(path.name).tags})
    yield from filter(None, map(pypi_rules.tag_refusal, platforms))
    with archives.open_zip(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > max(_RATIO_FROM, _RATIO_LIMIT * path.stat().st_size):
        yield f"a wheel that unpacks to over {_RATIO_LIMIT} times its size"


def size_problems(files: Sequence[Path], listing: Listing, max_size: int) -> Iterator[Problem]:
    """A project that is over a limit already has had it raised."""
    for project, listed in listing.items():
        had = [file.size for file in listed or ()]
        sizes = {
            path: path.stat().st_size for path in files if name_of_file(path.name)[0] == project
        }
        for path, size in sizes.items():
            if size > max(PYPI_LIMIT, max_size, *had):
                limit = "PyPI's limit is 100 MiB"
                yield Problem(path.name, f"is {filesize.decimal(size)}, and {limit}; {_RAISED}")
        if sum(had) <= _PROJECT_LIMIT < sum(had) + sum(sizes.values()):
            remedy = f"delete old nightlies, or {_RAISED}"
            yield Problem(project, f"would pass PyPI's limit of 10 GiB for a project; {remedy}")


def closed_releases(files: Sequence[Path], listing: Listing) -> Iterator[Problem]:
    for project, version in sorted({name_of_file(path.name) for path in files}):
        same = (file for file in listing[project] or () if _is_version(file.version, version))
        began = min((file.uploaded for file in same if file.uploaded), default=None)
        if began and datetime.now(UTC) - began > timedelta(days=_OPEN_DAYS):
            cause = f"PyPI takes no new file {_OPEN_DAYS} days after a release's first"
            yield Problem(f"{project} {version}", f"{cause}; use a new version")


def _is_version(text: str, version: Version) -> bool:
    try:
        return Version(text) == version
    except InvalidVersion:
        return False


def uncreatable_projects(listing: Listing) -> Iterator[Problem]:
    """Under trusted publishing. A workflow has one pending publisher, which creates one project."""
    new = sorted(project for project, listed in listing.items() if listed is None)
    if len(new) > 1:
        yield Problem(
            abbreviate(new),
            "are not on PyPI yet, and trusted publishing can create only one of them; publish this "
            "run's artifacts once with an API token in TWINE_PASSWORD, and add the publisher",
        )
