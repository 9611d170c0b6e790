"""What this machine offers a command: the cache, the network, the executor and the cores."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfbuild.cache import Cache, locked
from tfbuild.network import Network
from tfbuild.plan import Target
from tfbuild.platforms import PYTHONS, Python, host_arch
from tfbuild.resources import available_jobs
from tfbuild.settings.model import Settings
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.pin_file import PinTable
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.store import Store
from tfbuild.toolchain.toolchain import Toolchain
from tfbuild.util.once import Once

if TYPE_CHECKING:
    from tfbuild.executors.base import Executor
    from tfbuild.executors.docker.images import Image


def network_of(settings: Settings) -> Network:
    return Network(settings.offline, settings.index_url, settings.channel_mirror)


class Machine:
    """It knows no project's source. The executor and each toolchain are made when first needed.

    `pins` are a toolchain lock's. Under Docker, images serve `targets`, and are pulled if the
    images.lock under `home` pins them.
    """

    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        pins: PinTable | None = None,
        targets: Sequence[Target] = (),
        home: Path | None = None,
    ) -> None:
        self._settings, self._locked = settings, pins or {}
        self._targets, self._home = targets, home
        self._first_with_image: dict[str, Target] = {}
        self.cache = cache
        self.host = host_arch()
        self.network = network_of(settings)
        self.store = Store(cache, self.network)
        self.layers = Layers(self.host, Pins(cache, self.network, pins).of)
        self.jobs = settings.jobs or available_jobs()
        self.once = Once()

    def toolchain(self, target: Target) -> Toolchain:
        toolchain = self.once(("toolchain", target), lambda: Toolchain(target, self.layers))
        self._first_with_image.setdefault(toolchain.image_name, target)
        return toolchain

    @property
    def executor(self) -> "Executor":
        from tfbuild.executors.choose import choose_executor

        name = self._settings.executor
        return self.once(
            "executor", lambda: choose_executor(name, self.store, self.layers, self._docker)
        )

    @property
    def executor_name(self) -> str | None:
        """None if nothing has needed an executor."""
        return self.executor.name if "executor" in self.once else None

    def _docker(self) -> "Executor":
        from tfbuild.executors.docker.engine import LOCK, read_image_pins
        from tfbuild.executors.docker.executor import Docker

        pins = read_image_pins(self._home / LOCK) if self._home else {}
        return Docker(self.store, self.image, self._settings.image_repository, pins)

    def images(self) -> list["Image"]:
        """The images of all targets."""
        names = dict.fromkeys(self.toolchain(target).image_name for target in self._targets)
        return [self.image(name) for name in names]

    def image(self, name: str) -> "Image":
        """With every locked Python, or without a lock, with those of the targets."""
        return self.once(("image", name), lambda: self._derive_image(name))

    def _derive_image(self, name: str) -> "Image":
        from tfbuild.executors.docker.images import image_of

        targets = self._targets_using(name)
        locked = self._locked_pythons(targets[0].platform.arch)
        pythons = locked or [each.python for each in targets]
        toolchains = [self.toolchain(replace(targets[0], python=each)) for each in pythons]
        return image_of(
            [each.runner_image_root for each in toolchains],
            [each.test_image_root for each in toolchains],
        )

    def _targets_using(self, image: str) -> list[Target]:
        planned = [each for each in self._targets if self.toolchain(each).image_name == image]
        if planned:
            return planned
        # The run has come to need it: for a requirement's build, or a CUDA minor that one pins.
        found = self._first_with_image[image]
        return [
            replace(found, python=each.python)
            for each in self._targets
            if found.platform.arch in (each.platform.arch, self.host)
        ]

    def _locked_pythons(self, arch: str) -> list[Python]:
        return [
            python
            for python in map(Python, PYTHONS)
            if all(wanted.name in self._locked for wanted in self.layers.python(python, arch).sets)
        ]

    @property
    def jobs_folder(self) -> Path:
        """Holds a lock file per core, which compilers and tests take in turn.

        Builds get it read-only, but for `twins`, which tfbuild never opens.
        """

        def make() -> Path:
            folder = self.cache.folder()
            (folder / "twins").mkdir()
            (folder / "queue").touch()
            for number in range(self.jobs):
                (folder / f"core-{number}").touch()
            return folder

        return self.once("jobs", make)

    @contextmanager
    def core(self) -> Iterator[None]:
        """Waits for a free core, and holds it."""
        with ExitStack() as held:
            with locked(self.jobs_folder / "queue"):
                held.enter_context(locked(*self.jobs_folder.glob("core-*")))
            yield
