"""Layers: read-only folders at fixed paths, named by a digest of all that goes into them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tfbuild.toolchain.code_digest import module_digest
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.sets import PackageSet, PinsOf
from tfbuild.util.digests import digest, sha256_of

if TYPE_CHECKING:
    from tfbuild.toolchain.root import Root


@dataclass(frozen=True)
class Builder:
    """A script that fills a layer, and the root that it runs in. It sees the files beside it."""

    script: Path
    arguments: tuple[str, ...]
    root: "Root"

    @property
    def files(self) -> list[Path]:
        """The script and the files beside it."""
        return sorted(filter(Path.is_file, self.script.parent.iterdir()))

    @property
    def key(self) -> str:
        scripts = {path.name: sha256_of(path) for path in self.files}
        return digest(self.script.name, scripts, self.arguments, self.root.key)


@dataclass(frozen=True)
class Layer:
    """A folder made of packages and then a recipe, or by a builder.

    Nothing is solved or fetched to describe one. Its pins are looked up when `packages` is read.
    """

    name: str
    path: str
    sets: tuple[PackageSet, ...] = ()
    pins_of: PinsOf | None = field(default=None, compare=False)
    sources: tuple[Package, ...] = ()  # sdists, which have one fixed pin
    # Runs on the host. It gets the folder, then `options`, then the folders of `needs`.
    recipe: Callable[..., None] | None = None
    options: tuple[object, ...] = ()
    needs: tuple["Layer", ...] = ()
    builder: Builder | None = None
    is_common: bool = False  # most roots have it, so images copy it first and share it
    is_chosen: bool = False  # the project's settings fill it, so it is mounted into images

    @cached_property
    def pins(self) -> Mapping[str, tuple[Package, ...]]:
        """The packages of each set, by the set's name."""
        if self.pins_of is None:
            return {}
        return {wanted.name: self.pins_of(wanted) for wanted in self.sets}

    @property
    def packages(self) -> list[Package]:
        return [*(package for pinned in self.pins.values() for package in pinned), *self.sources]

    @cached_property
    def key(self) -> str:
        """Its name in the cache and in Dockerfiles."""
        code = sorted({f"tfbuild.toolchain.unpack.{package.kind}" for package in self.packages})
        if self.recipe:
            code.append(self.recipe.__module__)
        inputs = digest(
            self.path,
            [package.sha256 for package in self.packages],
            [module_digest(module) for module in code],
            self.recipe.__name__ if self.recipe else None,
            self.options,
            [layer.key for layer in self.needs],
            self.builder.key if self.builder else None,
        )
        return f"{self.name}-{inputs}"

    def with_inputs(self) -> Iterator["Layer"]:
        """The layers that this one is made with, and then itself."""
        for layer in (*self.needs, *(self.builder.root.layers if self.builder else ())):
            yield from layer.with_inputs()
        yield self


# Finds a layer on this machine, making it if need be.
FolderOf = Callable[[Layer], Path]
