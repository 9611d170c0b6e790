"""Unpacking Debian's packages and sources into a layer."""

from pathlib import Path

from tfbuild.archives import extract
from tfbuild.errors import Error
from tfbuild.toolchain.packages import Package

DEBIAN_FOLDER = "debian"  # in a layer
_AR_MAGIC = b"!<arch>\n"
_AR_HEADER_BYTES = 60


def unpack(package: Package, archive: Path, folder: Path, scratch: Path) -> None:
    """Into the layer's DEBIAN_FOLDER. No package's own script runs."""
    if package.file.endswith(".deb"):
        archive = _data_of(archive, scratch)
    (folder / DEBIAN_FOLDER).mkdir(exist_ok=True)
    extract(archive, folder / DEBIAN_FOLDER)


def _data_of(deb: Path, scratch: Path) -> Path:
    """A .deb is an ar archive, and its files are in the member data.tar."""
    with deb.open("rb") as file:
        file.seek(len(_AR_MAGIC))
        while header := file.read(_AR_HEADER_BYTES):
            size = int(header[48:58])
            content = file.read(size)
            if header.startswith(b"data.tar"):
                (scratch / "data.tar").write_bytes(content)
                return scratch / "data.tar"
            file.read(size % 2)
    raise Error(f"{deb.name} has no files", "restore toolchain.lock, or lock afresh")
