"""What the readers return, whichever client a setting was meant for."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DEFAULT_TIMEOUT = 60.0


def without_login(text: str) -> str:
    """The text without the user names and passwords of its web addresses."""
    return re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text)


def as_url(location: str, folder: Path) -> str:
    """A URL stays as it is. A path starts from `folder`."""
    if "://" in location:
        return location
    path = os.path.expanduser(location.removeprefix("file:"))
    return Path(os.path.abspath(folder / path)).as_uri()


@dataclass(frozen=True)
class Index:
    """A place that lists Python packages."""

    url: str  # it may hold a login
    name: str = ""
    flat: bool = False  # one page or folder of files, as for --find-links
    explicit: bool = False  # it serves only the packages that are bound to it
    uv_options: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def address(self) -> str:
        """The same for every spelling of the URL, and without a login."""
        return without_login(self.url).rstrip("/")

    @property
    def ignored_statuses(self) -> list[int]:
        """The HTTP statuses that mean "no such package" here, as 404 does everywhere."""
        # uv has this default too: PyTorch's bucket answers 403 for what it lacks.
        is_pytorch = re.match(r"https://([^/]*\.)?pytorch\.org(/|$)", self.address)
        return list(self.uv_options.get("ignore-error-codes", [403] if is_pytorch else []))


@dataclass(frozen=True)
class Connection:
    """How a client reaches its servers, beyond what the standard variables say."""

    proxies: Mapping[str, str] = field(default_factory=dict)  # by scheme
    no_proxy: str = ""
    certificates: tuple[str, ...] = ()  # files and folders of CAs
    client_certificate: tuple[str, ...] = ()  # a PEM file, then its key if that is apart
    insecure_hosts: tuple[str, ...] = ()  # each a host, perhaps with a port, or *
    keyring: str = ""  # pip's or uv's keyring-provider
    token: str = field(default="", repr=False)  # the whole Authorization header
    timeout: float = DEFAULT_TIMEOUT  # for an answer, or the next part of one


@dataclass(frozen=True)
class IndexSettings:
    """What one file, or one set of variables, says about where Python packages come from."""

    origin: str
    default: Index | None = None
    extra: tuple[Index, ...] = ()
    find_links: tuple[str, ...] = ()  # URLs, as are the next two
    constraint_files: tuple[str, ...] = ()
    build_constraint_files: tuple[str, ...] = ()
    no_index: bool | None = None  # None if it does not say
    connection: Connection = Connection()


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("1", "y", "yes", "t", "true", "on")


def seconds(value: object) -> float:
    """A client's time limit; the default if it is not set to a number."""
    number = re.fullmatch(r"(\d{1,6}(?:\.\d+)?)s?", str(value).strip())
    return float(number[1]) if number and float(number[1]) else DEFAULT_TIMEOUT


def readable(paths: list[Path]) -> list[Path]:
    """The clients pass over a file that is missing, or is another user's."""
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]


def home() -> Path:
    """Unlike Path.home(), it does not fail for a user who has none."""
    return Path(os.path.expanduser("~"))


def user_config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or home() / ".config")


def system_config_folders() -> list[Path]:
    return list(map(Path, (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")))
