"""What one command asked the proxy for, and what came of it."""

from dataclasses import dataclass, field

from tfbuild.errors import Error
from tfbuild.locks.downloads_lock import PinnedFile, PinnedRepository, is_outage
from tfbuild.proxy.files import name_of
from tfbuild.proxy.repositories import BareRepository


@dataclass
class Traffic:
    """The tables are by address, without credentials."""

    files: dict[str, PinnedFile] = field(default_factory=dict)
    repositories: dict[str, tuple[PinnedRepository, BareRepository]] = field(default_factory=dict)
    unpinned: list[str] = field(default_factory=list)
    failures: dict[str, Error] = field(default_factory=dict)  # a command may go on after these
    statuses: dict[str, int] = field(default_factory=dict)  # of failures, now or when recorded
    errors: list[Error] = field(default_factory=list)  # what is pinned could not be served

    def outages(self) -> dict[str, int]:
        """The failures that may have passed since, and for which no mirror gave the file."""
        served = {_stem(url) for url in (*self.files, *self.repositories)}
        return {
            url: status
            for url, status in self.statuses.items()
            if is_outage(status) and _stem(url) not in served
        }


def _stem(url: str) -> str:
    return name_of(url).removesuffix(".git")
