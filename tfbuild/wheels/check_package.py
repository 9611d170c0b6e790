"""Checks of what pip and PyPI read."""

import hashlib
import math
import re
from collections.abc import Iterator

from packaging.metadata import Metadata
from packaging.tags import parse_tag
from packaging.utils import canonicalize_name
from packaging.version import Version
from rich import filesize

from tfbuild.archives import open_zip
from tfbuild.errors import abbreviate
from tfbuild.files import LFS_HEADER
from tfbuild.util.records import parse_record
from tfbuild.wheels import pypi_rules
from tfbuild.wheels.findings import Expectations, Finding, error, warning
from tfbuild.wheels.wheel import Wheel, headers, record_hash

PYPI_LIMIT = 100 << 20
_MAX_TAGS = 1000
_SCHEMES = ("purelib", "platlib", "scripts", "headers", "data")
_STRONG_HASHES = ("sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b")
_PORTABLE_SHEBANG = re.compile(rb"#! ?(python|/usr/bin/|/bin/)")
_DIFFERS = "differs from its row in RECORD"
_REBUILD = "rebuild the wheel rather than edit it"


def check_package(wheel: Wheel, expected: Expectations) -> Iterator[Finding]:
    yield from _archive(wheel)
    yield from _size(wheel, expected.max_size)
    yield from _build_paths(wheel)
    yield from _lfs_pointers(wheel)
    missing = [name for name in ("METADATA", "WHEEL", "RECORD") if name not in wheel.metadata_files]
    if len(wheel.dist_infos) != 1:
        yield error("metadata", f"there are {len(wheel.dist_infos)} .dist-info folders, not one")
        return
    for name in missing:
        yield error("record" if name == "RECORD" else "metadata", f"{name} is missing", _REBUILD)
    for name, check in (("METADATA", _metadata), ("WHEEL", _tags), ("RECORD", _record)):
        if name not in missing:
            yield from check(wheel)


def _archive(wheel: Wheel) -> Iterator[Finding]:
    for name in wheel.duplicates:
        yield error("archive", f"{name} is in the archive twice", _REBUILD)
    for name in wheel.members:
        top, *rest = name.split("/")
        if "\\" in name or not name.isprintable():
            yield error("archive", f"{name!r} is not a portable name", "rename the file")
        elif top.endswith(".data") and rest and (len(rest) < 2 or rest[0] not in _SCHEMES):
            yield error("archive", f"{name} is in none of {', '.join(_SCHEMES)}", "move the file")


def _size(wheel: Wheel, limit: int) -> Iterator[Finding]:
    size = wheel.path.stat().st_size
    if limit and size > limit:
        largest = max(wheel.members, key=lambda name: wheel.members[name].size)
        message = f"the wheel is {filesize.decimal(size)}; max-size is {filesize.decimal(limit)}"
        yield error("size", message, f"its largest member is {largest}")
    elif not limit and size > PYPI_LIMIT:
        message = f"the wheel is {filesize.decimal(size)}; PyPI's usual limit is 100 MiB"
        yield warning("size", message, "set max-size to the limit that your index gives you")


def _build_paths(wheel: Wheel) -> Iterator[Finding]:
    for name, member in wheel.members.items():
        first = member.head.partition(b"\n")[0]
        is_script = re.match(r"[^/]+\.data/scripts/", name) and first.startswith(b"#!")
        is_path_file = name.endswith(".pth") and "/" not in name and first.startswith(b"/")
        if is_path_file or (is_script and not _PORTABLE_SHEBANG.match(first)):
            message = f"{name} begins with {first.decode(errors='replace')}"
            yield error("build-path", message, "use a relative path, or #!python in a script")


def _lfs_pointers(wheel: Wheel) -> Iterator[Finding]:
    for name, member in wheel.members.items():
        if member.head.startswith(LFS_HEADER) and member.size < 1024:
            message = f"{name} is a git-lfs pointer, not the file"
            yield error("lfs-pointer", message, "run `git lfs pull`, and build again")


def _metadata(wheel: Wheel) -> Iterator[Finding]:
    raw = wheel.metadata_files["METADATA"]
    folder = wheel.dist_infos[0]
    try:
        Metadata.from_email(raw)
    except (ValueError, RecursionError) as fault:
        yield error("metadata", f"METADATA cannot be read: {fault}")
    except ExceptionGroup as problems:
        for problem in problems.exceptions:
            # Older backends wrote fields ahead of their metadata version; installers accept that.
            report = warning if "introduced in metadata version" in str(problem) else error
            yield report("metadata", f"METADATA: {problem}", "correct the project's metadata")
    fields = headers(raw)
    folder_name, _, folder_version = folder.removesuffix(".dist-info").rpartition("-")
    claims = {
        "METADATA": (str(fields["Name"]), str(fields["Version"])),
        folder: (folder_name, folder_version),
    }
    for place, (name, version) in claims.items():
        if canonicalize_name(name) != wheel.name.distribution or not _same(
            version, wheel.name.version
        ):
            yield error(
                "metadata", f"{place} says {name} {version}, unlike the file name", _REBUILD
            )
    if "+" in wheel.name.version:
        yield warning("metadata", f"PyPI refuses the local version {wheel.name.version}")
    for refused in pypi_rules.metadata_refusals(raw):
        yield warning("metadata", f"PyPI refuses {refused}", "correct the project's metadata")
    for requirement in wheel.requirements:
        if "@" in requirement.partition(";")[0]:
            yield error("metadata", f"PyPI refuses the direct dependency {requirement}")
    if str(fields["Metadata-Version"]) >= "2.4":
        for file in fields.get_all("License-File", []):
            if f"{folder}/licenses/{file}" not in wheel.members:
                yield error("metadata", f"License-File {file} is not in {folder}/licenses")


def _same(first: str, second: str) -> bool:
    try:
        return Version(first) == Version(second)
    except ValueError:
        return False


def _tags(wheel: Wheel) -> Iterator[Finding]:
    fields = headers(wheel.metadata_files["WHEEL"])
    if not str(fields["Wheel-Version"]).startswith("1."):
        yield error("metadata", f"pip cannot install Wheel-Version {fields['Wheel-Version']}")
    lines = [str(line).strip() for line in fields.get_all("Tag", [])]
    # One line stands for every combination of its dotted parts.
    if (
        sum(math.prod(part.count(".") + 1 for part in line.split("-")) for line in lines)
        > _MAX_TAGS
    ):
        yield error("tags", f"WHEEL has over the limit of {_MAX_TAGS:,} tags", _REBUILD)
        return
    try:
        declared = {tag for line in lines for tag in parse_tag(line)}
    except ValueError:
        declared = set()
    if declared != wheel.name.tags:
        yield error(
            "tags", f"WHEEL says {abbreviate(lines) or 'no tag'}, unlike the file name", _REBUILD
        )
    for platform in sorted({tag.platform for tag in wheel.name.tags}):
        if platform.startswith("linux_") and not platform.startswith("linux_armv"):
            yield error("tags", f"PyPI refuses the tag {platform}", "build it with `tfbuild wheel`")
        elif platform == "any" and wheel.elves:
            message = (
                f"the tag says any platform, but {abbreviate(sorted(wheel.elves))} is native code"
            )
            yield error("tags", message, "have the backend mark the wheel as platform-specific")


def check_unaltered(wheel: Wheel) -> Iterator[Finding]:
    """Only the files that differ from their rows in RECORD."""
    if "RECORD" in wheel.metadata_files:
        yield from (each for each in _record(wheel) if each.message.endswith(_DIFFERS))


def _record(wheel: Wheel) -> Iterator[Finding]:
    record = f"{wheel.dist_infos[0]}/RECORD"
    try:
        table = parse_record(wheel.metadata_files["RECORD"])
    except ValueError:
        yield error("record", "RECORD is not rows of name, hash and size", _REBUILD)
        return
    rows = {name: (digest, size) for name, digest, size in table}
    for name, member in wheel.members.items():
        if name in (record, f"{record}.jws", f"{record}.p7s"):
            continue
        if name not in rows:
            yield error("record", f"{name} has no row in RECORD", _REBUILD)
            continue
        digest, size = rows[name]
        if not _has_hash(wheel, name, digest) or size not in ("", str(member.size)):
            yield error("record", f"{name} {_DIFFERS}", _REBUILD)
    for name in sorted(rows.keys() - wheel.members.keys()):
        if not name.endswith("/"):
            yield error("record", f"{name} is in RECORD but not in the wheel", _REBUILD)


def _has_hash(wheel: Wheel, name: str, recorded: str) -> bool:
    algorithm, _, value = recorded.rstrip("=").partition("=")
    if algorithm == "sha256" or algorithm not in _STRONG_HASHES:
        return (algorithm, value) == ("sha256", wheel.members[name].sha256)
    with open_zip(wheel.path) as archive, archive.open(name) as file:
        hasher = hashlib.new(algorithm)
        while block := file.read(1 << 20):
            hasher.update(block)
    return value == record_hash(hasher.digest())
