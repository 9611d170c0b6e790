"""Opening archives that nobody has vouched for."""

import io
import lzma
import os
import posixpath
import shutil
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import filesize

from tfbuild.cache import Cache
from tfbuild.errors import Error
from tfbuild.util.tar import tarfile

# Room for GPU frameworks' wheels, but a bound on what a hostile archive can fill.
MAX_BYTES = 32 * 10**9
MAX_MEMBERS = 250_000
MAX_DEPTH = 100
MAX_NAME_LENGTH = 2000
_MAX_INDEX_BYTES = 64 << 20
_MAX_TAR_INDEX_BYTES = 400 * 10**6
_MAX_HEADER_BYTES = 1 << 20
_ZIP_TIME = 946684800
SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip")
_CORRUPTION = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    struct.error,
    ValueError,
    OverflowError,
    RecursionError,
)


class BadArchive(Error):
    """An archive is corrupt, unsafe or over a limit."""

    def __init__(self, path: Path, reason: str, hint: str = "download or build it again") -> None:
        super().__init__(f"{path.name}: {reason}", hint)


class _Budget:
    def __init__(self, path: Path) -> None:
        self._path, self._bytes, self._members = path, 0, 0

    def admit(self, name: str, size: int) -> None:
        if name.startswith("/") or ".." in name.replace("\\", "/").split("/"):
            raise BadArchive(self._path, f"member {name} leaves the archive's folder")
        if name.count("/") > MAX_DEPTH or len(name) > MAX_NAME_LENGTH:
            limits = f"{MAX_DEPTH} folders or {MAX_NAME_LENGTH:,} characters"
            raise BadArchive(self._path, f"member {name[:60]}... is over the limit of {limits}")
        self._bytes += size
        self._members += 1
        if self._bytes > MAX_BYTES:
            limit = filesize.decimal(MAX_BYTES)
            raise BadArchive(self._path, f"unpacks to over the limit of {limit}")
        if self._members > MAX_MEMBERS:
            raise _too_many(self._path)


def _too_many(path: Path) -> BadArchive:
    return BadArchive(path, f"holds over the limit of {MAX_MEMBERS:,} members")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except tarfile.FilterError as error:
        raise BadArchive(path, f"a member leaves the archive's folder: {error}") from None
    except _CORRUPTION as error:
        raise BadArchive(path, f"corrupt archive: {error}") from None
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise BadArchive(path, "one name is both a file and a folder") from None
    except OSError as error:
        if error.errno is not None:
            raise
        raise BadArchive(path, f"corrupt archive: {error}") from None  # gzip's and bz2's way


class _BoundedZip(io.BufferedReader):
    """ZipFile parses the whole index when it opens a file. This refuses an oversized one first."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self._path = path
        self.is_opening = True

    def read(self, size: int | None = -1, /) -> bytes:
        if not self.is_opening:
            return super().read(size)
        if size and size > _MAX_INDEX_BYTES:
            raise _too_many(self._path)
        data = super().read(size)
        if _members_listed(data) > MAX_MEMBERS:
            raise _too_many(self._path)
        return data


def _members_listed(record: bytes) -> int:
    """The count that a zip64 end record claims, or that a central directory holds."""
    if record.startswith(b"PK\6\6"):
        return int.from_bytes(record[32:40], "little")
    return record.count(b"PK\1\2")


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """The archive, with every member's name and size checked. Damage raises BadArchive."""
    with _reading(path), _BoundedZip(path) as file, zipfile.ZipFile(file) as archive:
        file.is_opening = False
        budget = _Budget(path)
        for member in archive.infolist():
            budget.admit(member.filename, member.file_size)
            if member.flag_bits & 1 or member.header_offset < 0:
                raise BadArchive(path, f"member {member.filename} is encrypted or corrupt")
            # zipfile unpacks the other kinds in memory, whatever size they come to.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                message = f"member {member.filename} is neither stored nor deflated"
                raise BadArchive(path, message, "pack it with the usual compression")
        yield archive


def extract_zip(path: Path, folder: Path) -> None:
    """Unpacks with fixed modes and times."""
    with open_zip(path) as archive:
        for member in archive.infolist():
            if member.is_dir():
                continue
            target = folder / member.filename
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, target.open("wb") as output:
                shutil.copyfileobj(source, output, 1 << 20)
            target.chmod(0o755 if member.external_attr >> 16 & stat.S_IXUSR else 0o644)
            os.utime(target, (_ZIP_TIME, _ZIP_TIME))  # builds must not see how long this took


class _BoundedTarInfo(tarfile.TarInfo):
    """tarfile's source names _proc_member as the place for subclasses; there is no public one."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # Extended headers are read into memory whole.
        if not self.isreg() and self.size > _MAX_HEADER_BYTES:
            raise tarfile.ReadError("oversized header")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def _extract_tar(path: Path, folder: Path) -> None:
    budget = _Budget(path)
    with _reading(path), tarfile.open(path, "r:*", tarinfo=_BoundedTarInfo) as archive:
        links: set[str] = set()
        header_bytes = 0
        for member in archive:
            budget.admit(member.name, member.size)
            header_bytes += member.offset_data - member.offset  # tarfile keeps them all in memory
            if header_bytes > _MAX_TAR_INDEX_BYTES:
                raise _too_many(path)
            name = posixpath.normpath(member.name)
            # Nothing is written through a link, whatever the filter makes of where it leads.
            for written in (name, *([member.linkname] if member.islnk() else [])):
                if links.intersection(map(str, (Path(written), *Path(written).parents))):
                    raise BadArchive(path, f"member {member.name} lies behind a link")
            if member.issym():
                links.add(name)
            try:
                archive.extract(member, folder, filter="data")
            except KeyError:
                raise BadArchive(path, f"member {member.name} links to nothing") from None
        # A damaged header reads as the end; only the stream's own checksum tells.
        assert archive.fileobj is not None
        while block := archive.fileobj.read(1 << 20):
            budget.admit("", len(block))


def extract(path: Path, folder: Path) -> Path:
    """Unpacks into `folder`. Returns the archive's one top folder, or else `folder`."""
    if path.suffix == ".zip":
        extract_zip(path, folder)
    else:
        _extract_tar(path, folder)
    children = list(folder.iterdir())
    single = len(children) == 1 and children[0].is_dir() and not children[0].is_symlink()
    return children[0] if single else folder


def unpacked(path: Path, sha256: str, cache: Cache) -> Path:
    """The archive's content, unpacked once into the cache."""

    def make(folder: Path) -> None:
        with cache.scratch() as scratch:
            (scratch / "all").mkdir()
            extract(path, scratch / "all").rename(folder / "source")

    return cache.get("sources", sha256, make) / "source"
