"""A root filesystem as data."""

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from tfbuild.digests import digest, sha256_of
from tfbuild.plan import Target
from tfbuild.toolchain.packages import Package

BUILDERS = Path(__file__).with_name("builders")


@dataclass(frozen=True)
class Builder:
    """A script in `builders/` that fills a layer, and the root that it runs in."""

    script: str
    arguments: tuple[str, ...]
    root: "Root"


@dataclass(frozen=True)
class Layer:
    """A read-only folder at a fixed path: linked packages, then a recipe or a builder."""

    name: str
    path: str
    packages: Mapping[str, tuple[Package, ...]] = field(default_factory=dict)  # by set
    # Gets the folder, then `options`, then the folders of `needs`.
    recipe: Callable[..., None] | None = None
    options: tuple[object, ...] = ()
    needs: tuple["Layer", ...] = ()
    builder: Builder | None = None

    @cached_property
    def key(self) -> str:
        built = self.builder and (
            self.builder.script,
            self.builder.arguments,
            self.builder.root.key,
        )
        how = _code_digest(BUILDERS if built else BUILDERS.with_name("recipes"))
        needs = [layer.key for layer in self.needs]
        hashes = [package.sha256 for packages in self.packages.values() for package in packages]
        return f"{self.name}-{digest(self.path, hashes, self.options, needs, built, how)}"

    @property
    def is_common(self) -> bool:
        """Whether most roots have it. Images put these first, so that they share them."""
        return self.name.startswith(("system-", "tools", "gcc-"))

    def with_inputs(self) -> Iterator["Layer"]:
        """The layers that this one is made with, and then itself."""
        for layer in (*self.needs, *(self.builder.root.layers if self.builder else ())):
            yield from layer.with_inputs()
        yield self


@cache
def _code_digest(folder: Path) -> str:
    return digest([sha256_of(path) for path in sorted(folder.iterdir()) if path.is_file()])


@dataclass(frozen=True)
class Mount:
    host: Path
    writable: bool = False


@dataclass(frozen=True)
class Root:
    role: Literal["builder", "build", "test"]
    layers: tuple[Layer, ...]
    links: Mapping[str, str]
    env: Mapping[str, str]
    target: Target | None = None  # that it is for; a builder's serves many
    mounts: Mapping[str, Mount] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return digest([layer.key for layer in self.layers], self.links, self.env)

    def pins(self) -> dict[str, tuple[Package, ...]]:
        used = (each for layer in self.layers for each in layer.with_inputs())
        return {name: packages for layer in used for name, packages in layer.packages.items()}

    def plus(self, mounts: Mapping[str, Mount], env: Mapping[str, str] | None = None) -> "Root":
        return replace(self, mounts={**self.mounts, **mounts}, env={**self.env, **(env or {})})

    def locate(self, path: str, folder_of: Callable[[Layer], Path]) -> Path | None:
        """Where a file lies on the host. Links are followed as they would be inside the root."""
        current, pending = "/", path.split("/")
        for _ in range(200):
            if not pending:
                host = self._on_host(current, folder_of)
                return host if host and host.is_file() else None
            step = posixpath.normpath(posixpath.join(current, pending.pop(0)))
            host = self._on_host(step, folder_of)
            link = os.readlink(host) if host and host.is_symlink() else self.links.get(step)
            if link is None:
                current = step
            else:
                current, pending = (
                    "/" if link.startswith("/") else current,
                    link.split("/") + pending,
                )
        return None

    def _on_host(self, path: str, folder_of: Callable[[Layer], Path]) -> Path | None:
        places: dict[str, Layer | Mount] = {layer.path: layer for layer in self.layers}
        places |= self.mounts
        for top in sorted(places, key=len, reverse=True):
            if path == top or path.startswith(top + "/"):
                place = places[top]
                folder = place.host if isinstance(place, Mount) else folder_of(place)
                return folder / path[len(top) + 1 :]
        return None
