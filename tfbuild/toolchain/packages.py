"""Pinned packages."""

from dataclasses import dataclass

CHANNEL = "conda-forge"
PYPI = "pypi"
DEBIAN = "debian"  # in place of a subdir, its files have their source package
SOURCE = "source"  # in place of a subdir: an sdist


@dataclass(frozen=True, order=True)
class Package:
    """One file of a conda channel, of PyPI or of Debian, pinned by its hash."""

    channel: str
    subdir: str
    file: str
    sha256: str

    def __str__(self) -> str:
        return f"{self.channel}/{self.subdir}/{self.file} sha256:{self.sha256}"

    @property
    def parts(self) -> list[str]:
        """The name, the version and the build."""
        if self.channel == DEBIAN:
            return self.file.removesuffix(".deb").removesuffix(".orig.tar.gz").split("_")
        if self.channel == PYPI:
            name, *rest = self.file.removesuffix(".whl").removesuffix(".tar.gz").split("-", 2)
            return [name.replace("_", "-"), *rest]
        return self.file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)

    @property
    def kind(self) -> str:
        """conda, debian, wheel or sdist: the module of `unpack/` that handles it."""
        if self.channel == DEBIAN:
            return "debian"
        if self.channel != PYPI:
            return "conda"
        return "sdist" if self.subdir == SOURCE else "wheel"

    @property
    def name(self) -> str:
        return self.parts[0]

    @property
    def version(self) -> str:
        return self.parts[1]
