"""A wheel file, read in one pass."""

import base64
import hashlib
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from email.message import Message
from email.parser import BytesHeaderParser
from functools import cached_property
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import (
    InvalidWheelFilename,
    canonicalize_name,
    parse_sdist_filename,
    parse_wheel_filename,
)
from packaging.version import Version
from rich import filesize

from tfbuild.archives import BadArchive, open_zip
from tfbuild.errors import Error
from tfbuild.wheels import fatbin, layout, sbom
from tfbuild.wheels.elf import MAGIC, BadElf, Elf, read_elf

MAX_METADATA_BYTES = 4 * 10**6  # of METADATA and WHEEL, which are slow to parse
_MAX_LIST_BYTES = 64 * 10**6  # of RECORD and the SBOM
_MAX_HEADERS = 20_000
_HEAD_BYTES = 256
_METADATA_FILE = re.compile(r"[^/]+\.dist-info/(METADATA|WHEEL|RECORD|sboms/tfbuild\.cdx\.json)")


@dataclass(frozen=True)
class Name:
    """What a wheel's file name says."""

    distribution: str
    version: str
    tags: frozenset[Tag]


def parse_name(file_name: str) -> Name:
    try:
        distribution, version, _, tags = parse_wheel_filename(file_name)
    except (InvalidWheelFilename, ValueError) as error:
        hint = "a wheel is named NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
        raise BadArchive(Path(file_name), str(error), hint) from None
    return Name(distribution, str(version), tags)


def name_of_file(file_name: str) -> tuple[str, Version]:
    """The project and the version of a wheel or an sdist."""
    if file_name.endswith(".whl"):
        name = parse_name(file_name)
        return name.distribution, Version(name.version)
    return parse_sdist_filename(file_name)


def escape(name: str) -> str:
    """A distribution's name as file names spell it."""
    return canonicalize_name(name).replace("-", "_")


def headers(data: bytes) -> Message:
    """Parses METADATA, WHEEL or PKG-INFO."""
    return BytesHeaderParser().parsebytes(data)


def name_and_version(metadata: Message) -> tuple[str, str]:
    """Checked, as they go into the names of files."""
    name = str(metadata.get("Name", "")).strip()
    version = str(metadata.get("Version", "")).strip()
    try:
        canonicalize_name(name, validate=True)
        Version(version)
    except ValueError:
        message = f"the metadata gives the name {name!r} and the version {version!r}"
        raise Error(f"{message}, which is not valid", "correct the project's metadata") from None
    return name, version


def requirements_of(metadata: Message) -> list[str]:
    return [str(each) for each in metadata.get_all("Requires-Dist", [])]


def read_metadata(path: Path) -> Message:
    data = read_from_dist_info(path, "METADATA")
    if data is None:
        raise BadArchive(path, "it has no .dist-info/METADATA")
    return headers(data)


def read_sbom(path: Path) -> bytes | None:
    """None unless tfbuild made the wheel."""
    return read_from_dist_info(path, f"sboms/{sbom.FILE_NAME}")


def read_from_dist_info(path: Path, name: str) -> bytes | None:
    with open_zip(path) as archive:
        for member in archive.infolist():
            if re.fullmatch(rf"[^/]+\.dist-info/{re.escape(name)}", member.filename):
                return _read_metadata_file(path, archive, member)
    return None


def _read_metadata_file(path: Path, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    has_headers = info.filename.endswith(("METADATA", "WHEEL"))
    limit = MAX_METADATA_BYTES if has_headers else _MAX_LIST_BYTES
    if info.file_size > limit:
        raise BadArchive(path, f"{info.filename} is over the limit of {filesize.decimal(limit)}")
    with archive.open(info) as file:
        data = file.read(limit)
    if has_headers and data.partition(b"\n\n")[0].count(b"\n") > _MAX_HEADERS:
        raise BadArchive(path, f"{info.filename} has over the limit of {_MAX_HEADERS:,} fields")
    return data


@dataclass(frozen=True)
class Member:
    """One file of a wheel, with its first bytes."""

    size: int
    sha256: str  # as RECORD spells it
    head: bytes


@dataclass
class Wheel:
    """All that the checks need of a wheel, so that it is read once."""

    path: Path
    name: Name
    members: dict[str, Member] = field(default_factory=dict)
    duplicates: list[str] = field(default_factory=list)
    metadata_files: dict[str, bytes] = field(default_factory=dict)  # by name within .dist-info
    elves: dict[str, Elf] = field(default_factory=dict)
    damaged: dict[str, str] = field(default_factory=dict)
    gpu_code: dict[str, set[str]] = field(default_factory=dict)

    @property
    def dist_infos(self) -> list[str]:
        tops = {member.partition("/")[0] for member in self.members}
        return sorted(top for top in tops if top.endswith(".dist-info"))

    @property
    def requirements(self) -> list[str]:
        return requirements_of(headers(self.metadata_files.get("METADATA", b"")))

    @cached_property
    def modules(self) -> dict[str, str]:
        """The member of each extension module, by the name that imports it."""
        names = ((layout.module_name(member, elf), member) for member, elf in self.elves.items())
        return dict(sorted((name, member) for name, member in names if name))

    @property
    def top_level_names(self) -> set[str]:
        """The names that it makes importable."""
        tops = (layout.installed_path(member).split("/")[0] for member in self.members)
        return set(filter(str.isidentifier, (top.partition(".")[0] for top in tops)))


def read_wheel(path: Path, scratch: Path) -> Wheel:
    """Hashes every member. ELF files pass through `scratch` one at a time."""
    wheel = Wheel(path, parse_name(path.name))
    with open_zip(path) as archive:
        for member in archive.infolist():
            if member.filename in wheel.members:
                wheel.duplicates.append(member.filename)
            elif not member.is_dir():
                _read_member(wheel, archive, member, scratch / "member")
    return wheel


def record_hash(raw: bytes) -> str:
    """A digest as RECORD spells it."""
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _read_member(wheel: Wheel, archive: zipfile.ZipFile, info: zipfile.ZipInfo, copy: Path) -> None:
    name = info.filename
    if _METADATA_FILE.fullmatch(name):
        data = _read_metadata_file(wheel.path, archive, info)
        wheel.metadata_files[posixpath.basename(name)] = data
    with archive.open(info) as file:
        head = file.read(_HEAD_BYTES)
        hasher = hashlib.sha256(head)
        output = copy.open("wb") if head.startswith(MAGIC) else None
        try:
            if output:
                output.write(head)
            while block := file.read(1 << 20):
                hasher.update(block)
                if output:
                    output.write(block)
        finally:
            if output:
                output.close()
    wheel.members[name] = Member(info.file_size, record_hash(hasher.digest()), head)
    if output:
        _inspect(wheel, name, copy)


def _inspect(wheel: Wheel, name: str, copy: Path) -> None:
    try:
        elf = read_elf(copy)
    except BadElf as error:
        wheel.damaged[name] = error.message.removeprefix(copy.name).strip()
        return
    if elf:
        wheel.elves[name] = elf
        if code := fatbin.architectures(copy, elf):
            wheel.gpu_code[name] = code
