"""A root filesystem as data."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tfbuild.toolchain.layer import FolderOf, Layer
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.sets import PackageSet
from tfbuild.util.digests import digest


@dataclass(frozen=True)
class Mount:
    """A file or folder of the host, to be seen inside a root."""

    host: Path
    writable: bool = False


@dataclass(frozen=True)
class Root:
    """All that a command sees: layers, links, variables and mounts."""

    role: Literal["builder", "build", "test", "bare"]
    layers: tuple[Layer, ...]
    links: Mapping[str, str]
    env: Mapping[str, str]
    image: str = ""  # the name of its target's image under Docker; a builder's has none
    target_variables: frozenset[str] = frozenset()  # those of `env` that an image leaves out
    mounts: Mapping[str, Mount] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return digest([layer.key for layer in self.layers], self.links, self.env)

    def pins(self) -> dict[str, tuple[Package, ...]]:
        """The packages of each set that goes into the root, by the set's name."""
        return {name: packages for layer in self._inputs() for name, packages in layer.pins.items()}

    def sets(self) -> list[PackageSet]:
        """The sets that go into the root. Solves nothing."""
        return [wanted for layer in self._inputs() for wanted in layer.sets]

    def _inputs(self) -> Iterator[Layer]:
        for layer in self.layers:
            yield from layer.with_inputs()

    def plus(self, mounts: Mapping[str, Mount], env: Mapping[str, str] | None = None) -> "Root":
        """A copy with more mounts and variables."""
        return replace(self, mounts={**self.mounts, **mounts}, env={**self.env, **(env or {})})

    def locate(self, path: str, folder_of: FolderOf) -> Path | None:
        """Where a file lies on the host. Links are followed as they would be inside the root."""
        host = self.locate_any(path, folder_of)
        return host if host and os.path.isfile(host) else None

    def locate_any(self, path: str, folder_of: FolderOf) -> Path | None:
        """The same for a file or a folder, which need not exist."""
        resolved = self.resolve(path, folder_of)
        return self._on_host(resolved, folder_of) if resolved else None

    def resolve(self, path: str, folder_of: FolderOf) -> str | None:
        """The path in the root without links; None if they go round."""
        current = "/"
        pending = path.split("/")
        for _ in range(200):
            if not pending:
                return current
            step = posixpath.normpath(posixpath.join(current, pending.pop(0)))
            host = self._on_host(step, folder_of)
            link = os.readlink(host) if host and os.path.islink(host) else self.links.get(step)
            if link is None:
                current = step
            else:
                pending = link.split("/") + pending
                if link.startswith("/"):
                    current = "/"
        return None

    def _on_host(self, path: str, folder_of: FolderOf) -> Path | None:
        places: dict[str, Layer | Mount] = {layer.path: layer for layer in self.layers}
        places |= self.mounts
        for top in sorted(places, key=len, reverse=True):
            if path == top or path.startswith(top + "/"):
                place = places[top]
                folder = place.host if isinstance(place, Mount) else folder_of(place)
                return folder / path[len(top) + 1 :]
        return None
