"""What a part of the toolchain is: all that one component adds to a target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tfbuild.errors import Error
from tfbuild.toolchain.launcher.drivers import Driver, Flags
from tfbuild.toolchain.layer import Builder, FolderOf, Layer
from tfbuild.toolchain.root import Root
from tfbuild.toolchain.sets import PackageSet, PinsOf
from tfbuild.wheels.component import Component
from tfbuild.wheels.elf import Elf, Import

_BASE_ENV = {
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
    "USER": "builder",
    "SHELL": "/bin/bash",
}


@dataclass(frozen=True)
class Catalog:
    """The host's architecture, and where the pins of a package set come from."""

    host: str
    pins: PinsOf

    def layer(self, name: str, path: str, *sets: PackageSet, **fields: Any) -> Layer:
        """A layer of these package sets."""
        return Layer(name, path, sets, self.pins, **fields)


@dataclass(frozen=True)
class Fragment:
    """Layers, links, PATH entries and variables: a piece of a root."""

    layers: tuple[Layer, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    path: tuple[str, ...] = ()
    # After every `path`. Here a later part comes first, so that the most basic one comes last.
    fallback_path: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    target_env: Mapping[str, str] = field(default_factory=dict)  # differs within one image

    def __add__(self, later: "Fragment") -> "Fragment":
        return Fragment(
            self.layers + later.layers,
            {**self.links, **later.links},
            self.path + later.path,
            later.fallback_path + self.fallback_path,
            {**self.env, **later.env},
            {**self.target_env, **later.target_env},
        )

    def root(self, role: Literal["builder", "build", "test"], image: str = "") -> Root:
        """The root that is this fragment and nothing more."""
        layers = {layer.path: layer for layer in self.layers}
        path = ":".join(self.path + self.fallback_path)
        env = {**_BASE_ENV, "PATH": path, **self.env, **self.target_env}
        return Root(
            role, tuple(layers.values()), self.links, env, image, frozenset(self.target_env)
        )

    def build(self, name: str, path: str, script: Path, *arguments: str) -> Layer:
        """The layer that `script` fills when it runs in this fragment."""
        return Layer(name, path, builder=Builder(script, arguments, self.root("builder")))


@dataclass(frozen=True)
class Runtime:
    """A layer whose libraries can end up in a wheel, and so in its SBOM.

    Shared libraries that the layer took from PyPI wheels are left to those wheels.
    """

    layer: Layer
    bundled_from: tuple[str, ...] = ()  # globs of folders in the layer
    bundled_packages: tuple[str, ...] = ("",)  # only from packages whose names begin so
    archives: tuple[str, ...] = ()  # folders in the layer where -l finds static libraries
    # Globs of archives that no command line names, each with the shared library whose use shows
    # that it was linked, or "" if it always is.
    implicit_archives: Mapping[str, str] = field(default_factory=dict)
    licenses: str = ""  # a glob of the texts for a package that has none
    # For a layer that a builder made: the package that all of its libraries were made from.
    made_from: Callable[[], Component] | None = None


@dataclass(frozen=True)
class Shim:
    """How to link a small library that has the symbols which the tag's own `library` lacks.

    The Python script runs in the root. It gets `arguments`, the file to write, its soname, a file
    for a report, and the symbols. If it fails, the report has each symbol to blame, and the reason.
    """

    library: str
    script: Path
    arguments: tuple[str, ...]
    archive: str  # a glob of where its code comes from, in the part's first runtime
    # Why a symbol cannot be supplied, as far as that is known without linking.
    refusal: Callable[[FolderOf, Import], Error | None]
    # Symbols that a file needs of it even though it does not import them.
    implied: Callable[[Elf], tuple[str, ...]] = lambda _: ()


@dataclass(frozen=True)
class Part:
    """What one component adds to a target. `compose.py` folds the parts into roots."""

    build: Fragment = Fragment()
    test: Fragment = Fragment()
    before_all: Fragment | None = None  # in place of `build`, if before-all's root differs
    bootstrap: Fragment = Fragment()  # for the root in which builders run
    image: Fragment = Fragment()  # for the runner image alone
    image_label: str = ""  # tells its images from those of the default settings
    drivers: tuple[Driver, ...] = ()
    shared_flags: tuple[Flags, ...] = ()  # with which every compiler finds this part's files
    runtimes: tuple[Runtime, ...] = ()
    shims: tuple[Shim, ...] = ()
    gpu_architectures: tuple[str, ...] = ()
    # By soname: a layer that tests get if the wheel needs that library and there is no GPU.
    driver_stubs: Mapping[str, Layer] = field(default_factory=dict)
    # By soname: a layer whose `lib` tests get if the wheel needs that library. No image holds it.
    on_demand: Mapping[str, Layer] = field(default_factory=dict)
    # By the setting that asks for them: requirements that the wheel has when it is installed.
    requirements: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Patterns for the end of a failed command's log, each with a hint that its groups fill in.
    hints: tuple[tuple[str, str], ...] = ()
    lock_hint: str = ""  # for a lock that lacks a requirement which repair added
    check: Callable[[FolderOf], None] | None = None  # may refuse the target before it compiles
    # Bazel's flags and their values: for the image's config, and for the target's.
    bazel_image: tuple[tuple[str, str], ...] = ()
    bazel_target: tuple[tuple[str, str], ...] = ()
