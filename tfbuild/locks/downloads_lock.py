"""`downloads.lock`: the files and git repositories that builds and tests fetch."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from tfbuild.errors import UsageError
from tfbuild.util.text import read_toml

NAME = "downloads.lock"
_FORMAT = 1
_Url = Annotated[str, Meta(pattern=r"\Ahttps?://\S+\Z")]
_Line = Annotated[str, Meta(pattern=r"\A[ -~]*\Z")]
_Header = Annotated[str, Meta(pattern=r"\AContent-(Type|Disposition|Encoding)\Z")]
_Ref = Annotated[str, Meta(pattern=r"\Arefs/\S+\Z")]
_ObjectId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40}\Z")]


class PinnedFile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What one address gave: a file, or else the HTTP status with which it `failed`."""

    url: _Url  # with any credential masked
    sha256: Annotated[str, Meta(pattern=r"\A([0-9a-f]{64})?\Z")] = ""
    failed: int = 0
    secret: str = ""  # if `url` is masked, a slow hash of the whole
    accept: _Line = ""  # the type that the client insisted on
    headers: dict[_Header, _Line] = {}

    def __post_init__(self) -> None:
        if bool(self.sha256) == (400 <= self.failed < 600):
            raise ValueError("a file needs either `sha256` or a status in `failed`")

    @property
    def key(self) -> tuple[str, str]:
        return self.secret or self.url, self.accept


def is_outage(status: int) -> bool:
    """Whether a server that failed with this HTTP status may well have the file."""
    return status not in (0, 404, 410)


class PinnedRepository(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A git repository's branches and tags, each at one commit."""

    url: _Url
    secret: str = ""
    head: _Ref | None = None  # the default branch
    refs: dict[_Ref, _ObjectId] = {}

    @property
    def key(self) -> str:
        return self.secret or self.url


class DownloadPins(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """All that a step can download."""

    files: tuple[PinnedFile, ...] = ()
    repositories: tuple[PinnedRepository, ...] = ()

    def all(self) -> list[PinnedFile | PinnedRepository]:
        return [*self.files, *self.repositories]

    def updated(self, newer: "DownloadPins") -> "DownloadPins":
        """With the newer pins added, or in place of its own; in order."""
        files = {pin.key: pin for pin in (*self.files, *newer.files)}
        repositories = {pin.key: pin for pin in (*self.repositories, *newer.repositories)}
        return DownloadPins(
            tuple(sorted(files.values(), key=lambda pin: (pin.url, pin.key))),
            tuple(sorted(repositories.values(), key=lambda pin: (pin.url, pin.key))),
        )


class Fetched(Struct, frozen=True, order=True, omit_defaults=True):
    """A file that a step got, or a repository and the commit that it went to, if any."""

    url: str
    sha256: str = ""
    commit: str = ""


class DownloadsLock(Struct, frozen=True):
    """`recorded` has, by target id, a digest of the inputs that name its downloads."""

    pins: DownloadPins = DownloadPins()
    recorded: dict[str, str] = {}


def read(path: Path) -> DownloadsLock:
    document = read_toml(path)
    hint = "restore the file, or delete it and run `tfbuild lock --record`"
    version = document.pop("format", None)
    if version != _FORMAT:
        hint = "upgrade tfbuild" if version else hint
        raise UsageError(f"{path} is not a downloads lock of format {_FORMAT}", hint)
    try:
        recorded = msgspec.convert(document.pop("recorded", {}), dict[str, str])
        return DownloadsLock(msgspec.convert(document, DownloadPins), recorded)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path}: {error}", hint) from None


def render(lock: DownloadsLock) -> str:
    import tomlkit

    tables = {name: list(each) for name, each in msgspec.to_builtins(lock.pins).items()}
    document = {"format": _FORMAT, "recorded": dict(sorted(lock.recorded.items())), **tables}
    return "# Written by `tfbuild lock --record`.\n" + tomlkit.dumps(document)
