"""A target's parts, folded into the root to build in and the bare one to test in."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property

from tfbuild.plan import Target
from tfbuild.platforms import OLDER_GLIBC, Platform, Python, manylinux
from tfbuild.project.needs import Needs
from tfbuild.settings.model import Settings
from tfbuild.toolchain import paths
from tfbuild.toolchain.compose import compose
from tfbuild.toolchain.launcher.drivers import Driver
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.packages import Package
from tfbuild.toolchain.part import Fragment, Runtime
from tfbuild.toolchain.pin_file import PinTable, shipped_pins
from tfbuild.toolchain.root import Root
from tfbuild.toolchain.sets import PackageSet

_VENV = Fragment(path=(f"{paths.VENV}/bin",))
# What tfbuild compiles for this glibc's test root loads on 2.17 too. In 2.34, dlsym has moved.
_GLIBC_OF_PORTABLE_HELPERS = "2.28"


class Toolchain:
    """One target's roots, and what its parts offer to later stages."""

    def __init__(self, target: Target, layers: Layers) -> None:
        self.target = target
        self.layers = layers
        self.parts = compose(target, layers)

    @property
    def is_cross(self) -> bool:
        return self.target.platform.is_cross(self.layers.host)

    @property
    def is_emulated(self) -> bool:
        return self.target.platform.is_emulated(self.layers.host)

    @cached_property
    def native_python(self) -> Layer:
        """The host can run it. A root has it at the same path, or else its copy for musl."""
        return self.layers.python(self.target.python, self.layers.host)

    @cached_property
    def target_python(self) -> Layer:
        path = paths.python(self.target.python, self.target.platform.arch)
        return next(layer for layer in self.test_root.layers if layer.path == path)

    @cached_property
    def image_name(self) -> str:
        labels = (part.image_label for part in self.parts if part.image_label)
        return "-".join([self.target.platform.arch, *labels])

    @cached_property
    def build_root(self) -> Root:
        return _fold(part.build for part in self.parts).root("build", self.image_name)

    @cached_property
    def before_all_root(self) -> Root:
        fragments = (part.before_all or part.build for part in self.parts)
        return _fold(fragments).root("build", self.image_name)

    @cached_property
    def test_root(self) -> Root:
        return _fold(part.test for part in self.parts).root("test", self.image_name)

    @property
    def build_roots(self) -> list[Root]:
        """The roots that making the wheel uses."""
        if self.target.settings.before_all:
            return [self.build_root, self.before_all_root]
        return [self.build_root]

    def bare_root(self, platform: Platform) -> Root:
        """A test root for this platform, with nothing of the project's. No image has it."""
        settings = Settings(emulated_cpu=self.target.settings.emulated_cpu)
        bare = replace(self.target, platform=platform, settings=settings, needs=Needs())
        root = Toolchain(bare, self.layers).test_root
        if self.target.platform.libc.version == _GLIBC_OF_PORTABLE_HELPERS:
            # Compiling them for this platform would take another compiler, of 400 MB.
            helpers = {layer.path: layer for layer in self.test_root.layers if layer.builder}
            layers = tuple(helpers.get(layer.path, layer) for layer in root.layers)
            root = replace(root, layers=layers)
        return replace(root, role="bare", image=self.image_name)

    def likely_roots(self) -> list[Root]:
        """Those that the target's steps will probably use, in that order."""
        target = self.target
        roots = [self.build_root]
        if target.tries_older_tag and not (target.is_for_gpu or target.cpu_level):
            roots.append(self.bare_root(manylinux(target.platform.arch, OLDER_GLIBC)))
        return roots if target.settings.no_test else [*roots, self.test_root]

    @property
    def runner_image_root(self) -> Root:
        """The build root, with what only an image has."""
        return _fold(part.build + part.image for part in self.parts).root("build", self.image_name)

    @property
    def test_image_root(self) -> Root:
        """The test root, with every driver stub that a wheel could need."""
        driver_stubs = {layer.path: layer for layer in self.driver_stubs.values()}
        return replace(self.test_root, layers=(*self.test_root.layers, *driver_stubs.values()))

    @property
    def drivers(self) -> list[Driver]:
        return [driver for part in self.parts for driver in part.drivers]

    @property
    def runtimes(self) -> list[Runtime]:
        """The last part's first, so that the project's own libraries win over a compiler's."""
        return [runtime for part in reversed(self.parts) for runtime in part.runtimes]

    @property
    def hints(self) -> list[tuple[str, str]]:
        return [hint for part in self.parts for hint in part.hints]

    @property
    def gpu_architectures(self) -> tuple[str, ...]:
        return tuple(architecture for part in self.parts for architecture in part.gpu_architectures)

    @property
    def driver_stubs(self) -> dict[str, Layer]:
        return {name: layer for part in self.parts for name, layer in part.driver_stubs.items()}

    @property
    def on_demand(self) -> dict[str, Layer]:
        return {name: layer for part in self.parts for name, layer in part.on_demand.items()}

    @property
    def requirements(self) -> dict[str, tuple[str, ...]]:
        return {name: each for part in self.parts for name, each in part.requirements.items()}

    def pins(self) -> PinTable:
        """The packages that building the target uses, and testing it unless that is skipped."""
        roots = self.build_roots
        if not self.target.settings.no_test:
            roots.append(self.test_root)
        return {name: pinned for root in roots for name, pinned in root.pins().items()}


class Toolchains:
    """Each target's toolchain from one source of pins, composed once."""

    def __init__(self, layers: Layers) -> None:
        self.layers = layers
        self._made: dict[Target, Toolchain] = {}

    def of(self, target: Target) -> Toolchain:
        if target not in self._made:
            self._made[target] = Toolchain(target, self.layers)
        return self._made[target]

    def made(self) -> list[Toolchain]:
        return list(self._made.values())


def _fold(fragments: Iterable[Fragment]) -> Fragment:
    return sum(fragments, _VENV)


def _no_pins(wanted: PackageSet) -> tuple[Package, ...]:
    raise AssertionError(f"an outline has no pins for {wanted.name}")


@cache
def outline(target: Target, host: str) -> Toolchain:
    """The toolchain without pins, for questions that must need no network and no cache."""
    return Toolchain(target, Layers(host, _no_pins))


def check_buildable(target: Target, host: str) -> None:
    """Refuses, before anything is fetched, what no toolchain can do."""
    outline(target, host)


def package_sets(target: Target, host: str) -> list[PackageSet]:
    """Every set that building and testing the target needs. Solves nothing."""
    toolchain = outline(replace(target, has_gcc_runtime=True), host)
    sets = list(Layers(host, _no_pins).sandbox().sets)
    for root in (*toolchain.build_roots, toolchain.test_root):
        sets += root.sets()
    return list({wanted.name: wanted for wanted in sets}.values())


def has_pinned_python(python: Python, arch: str) -> bool:
    """Whether tfbuild ships pins for it. The channel gets a new Python for each CPU in turn."""
    sets = Layers(arch, _no_pins).python(python, arch).sets
    return all(wanted.name in shipped_pins() for wanted in sets)
