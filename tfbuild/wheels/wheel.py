"""A wheel file, read in one pass."""

import base64
import hashlib
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from email.message import Message
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from tfbuild.archives import BadArchive, open_zip
from tfbuild.wheels import fatbin
from tfbuild.wheels.elf import MAGIC, BadElf, Elf, read_elf

_MAX_METADATA_BYTES = 64 << 20
_HEAD_BYTES = 256
_METADATA_FILE = re.compile(r"[^/]+\.dist-info/(METADATA|WHEEL|RECORD|sboms/tfbuild\.cdx\.json)")


@dataclass(frozen=True)
class Name:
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


def escape(name: str) -> str:
    return canonicalize_name(name).replace("-", "_")


def headers(data: bytes) -> Message:
    return BytesHeaderParser().parsebytes(data)


def read_metadata(path: Path) -> Message:
    with open_zip(path) as archive:
        for member in archive.infolist():
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", member.filename):
                with archive.open(member) as file:
                    return headers(file.read(_MAX_METADATA_BYTES))
    raise BadArchive(path, "it has no .dist-info/METADATA")


@dataclass(frozen=True)
class Member:
    size: int
    sha256: str  # as RECORD spells it
    head: bytes


@dataclass
class Wheel:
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
        metadata = headers(self.metadata_files.get("METADATA", b""))
        return [str(each) for each in metadata.get_all("Requires-Dist", [])]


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
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _read_member(wheel: Wheel, archive: zipfile.ZipFile, info: zipfile.ZipInfo, copy: Path) -> None:
    name = info.filename
    metadata = _METADATA_FILE.fullmatch(name)
    if metadata and info.file_size > _MAX_METADATA_BYTES:
        raise BadArchive(wheel.path, f"{name} is implausibly large")
    with archive.open(info) as file:
        head = file.read(info.file_size if metadata else _HEAD_BYTES)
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
    wheel.members[name] = Member(info.file_size, record_hash(hasher.digest()), head[:_HEAD_BYTES])
    if metadata:
        wheel.metadata_files[posixpath.basename(name)] = head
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
