"""Where a target's packages come from, and what bounds their versions."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from tfbuild.client_settings.model import Index, without_login
from tfbuild.errors import UsageError
from tfbuild.indexes.defaults import default_indexes
from tfbuild.locks.markers import applying
from tfbuild.locks.pin import Pin
from tfbuild.network import Network
from tfbuild.network.downloads import local_path
from tfbuild.plan import Target
from tfbuild.project.source import Source
from tfbuild.util.digests import digest

ALL = ":all:"


@dataclass(frozen=True)
class Sources:
    """All that tfbuild's settings, uv's project settings and the `environment` say together."""

    indexes: tuple[Index, ...] = ()  # named, and in the order of search
    mirrored: tuple[str, ...] = ()  # those of them that are PyPI, for which a mirror will do
    default: tuple[Index, ...] | None = None  # None leaves it to the machine
    find_links: tuple[str, ...] = ()
    index_for: Mapping[str, str] = field(default_factory=dict)  # an index's name, by package
    # From [tool.uv.sources], by package. They count once something needs the package.
    bindings: Mapping[str, str] = field(default_factory=dict)
    urls: Mapping[str, str] = field(default_factory=dict)
    constraints: tuple[str, ...] = ()
    build_constraints: tuple[str, ...] = ()  # for requirements that are built from source
    files: tuple[str, ...] = ()  # the URLs of the files that constraints were read from
    overrides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    wheels_only: tuple[str, ...] = ()  # packages whose sdists are not to be built, or ALL
    pre: bool = False
    uv_options: Mapping[str, Any] = field(default_factory=dict)
    declared: str = ""  # a digest of the project's indexes, for a lock's header
    notes: tuple[str, ...] = ()  # on settings that are not followed
    home: Source | None = None  # where paths start

    def named_indexes(self, network: Network) -> list[Index]:
        mirrors = default_indexes(network) if self.mirrored else []
        return [
            replace(mirrors[-1], name=index.name, explicit=index.explicit)
            if mirrors and index.name in self.mirrored
            else index
            for index in self.indexes
        ]

    def all_indexes(self, network: Network) -> list[Index]:
        """In the order of search."""
        return [*self.named_indexes(network), *default_indexes(network, self.default)]

    def indexes_of(self, pin: Pin, network: Network) -> list[Index]:
        """Where a pin is to be fetched from."""
        defaults = default_indexes(network, self.default)  # it also finds the machine's logins
        if not pin.index:
            return defaults
        for index in self.named_indexes(network):
            if index.name == pin.index:
                return [replace(index, explicit=False)]
        message = f"{pin.name} is locked from the index {pin.index}, which is not set"
        raise UsageError(message, f"pass --index {pin.index}=URL")

    def state(self, network: Network) -> str:
        """A digest of all that a resolution depends on here. A new password does not change it."""
        indexes = self.all_indexes(network)
        places = [(index.name, index.address, index.explicit) for index in indexes]
        flat = (*self.find_links, *(index.url for index in indexes if index.flat))
        rest = replace(self, indexes=(), default=None, notes=(), files=(), home=None, urls={})
        return digest(rest, self.bounds(), places, list(map(_folder_state, flat)))

    def bounds(self) -> tuple[object, ...]:
        """What holds for single packages, in words that hold in every checkout."""
        root = self.home.root if self.home else Path.cwd()
        return (
            self.bindings,
            {name: portable(url, root) for name, url in self.urls.items()},
            list(map(without_login, self.constraints)),
            self.overrides,
            self.excludes,
            self.uv_options.get("dependency-metadata"),
        )

    def allows(self, pin: Pin, target: Target) -> bool:
        """Whether a pin from an index is within the `bounds`."""
        if pin.name in (*self.urls, *self.excludes):
            return False
        bound = self.bindings.get(pin.name, pin.index)
        lines = (line for line in (*self.constraints, *self.overrides) if not line.startswith("-"))
        own = (
            requirement
            for requirement in applying(lines, target)
            if canonicalize_name(requirement.name) == pin.name
        )
        fits = all(each.specifier.contains(pin.version, prereleases=True) for each in own)
        return fits and (bound == pin.index or bound in self.mirrored)

    def for_source_builds(self) -> "Sources":
        """For the build requirements of a requirement."""
        return replace(self, constraints=self.build_constraints, overrides=(), excludes=())


def portable(url: str, root: Path) -> str:
    """Without a login, and with a path from the project's root."""
    path = local_path(url)
    return os.path.relpath(path, root) if path and path.is_absolute() else Index(url).address


def _folder_state(url: str) -> list[tuple[str, int, int]]:
    """A file that is added to a folder or built again must not go unnoticed."""
    folder = local_path(url)
    paths = sorted(filter(os.path.isfile, folder.glob("*"))) if folder else []
    return [(path.name, path.stat().st_size, path.stat().st_ctime_ns) for path in paths]
