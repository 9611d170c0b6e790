"""What this machine offers a command: the cache, the network, the executor and the cores."""

from collections.abc import Sequence
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.executors.base import Executor
from tfbuild.executors.choose import choose_executor
from tfbuild.executors.docker.image_plan import ImagePlan
from tfbuild.executors.gpu import Gpu, ready_gpu
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.resources import available_jobs, available_memory
from tfbuild.settings.load import network_of
from tfbuild.settings.model import Settings
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.pin_file import PinTable
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.store import Store
from tfbuild.toolchain.toolchain import Toolchains
from tfbuild.util.once import Once


class Machine:
    """It knows no project's source. The executor is made when it is first needed.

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
        self._settings = settings
        self._home = home
        self.cache = cache
        self.host = host_arch()
        self.network = network_of(settings)
        self.store = Store(cache, self.network)
        self._pins = Pins(cache, self.network, pins)
        self.layers = Layers(self.host, self._pins.of)
        self.toolchains = Toolchains(self.layers)
        self.images = ImagePlan(self.toolchains, targets, pins or {})
        self.jobs = settings.jobs or available_jobs()
        self.memory = settings.memory or available_memory()
        self.once = Once()

    def toolchains_on(self, host: str) -> Toolchains:
        """Those of a machine with this architecture, from the same pins."""
        if host == self.host:
            return self.toolchains
        return self.once(("toolchains", host), lambda: Toolchains(Layers(host, self._pins.of)))

    @property
    def gpu(self) -> Gpu | None:
        return self.once("gpu", ready_gpu)

    @property
    def executor(self) -> Executor:
        name = self._settings.executor
        return self.once(
            "executor", lambda: choose_executor(name, self.store, self.layers, self._docker)
        )

    @property
    def executor_name(self) -> str | None:
        """None if nothing has needed an executor."""
        return self.executor.name if "executor" in self.once else None

    def _docker(self) -> Executor:
        # Docker's client is slow to import.
        from tfbuild.executors.docker.engine import LOCK, read_image_pins
        from tfbuild.executors.docker.executor import Docker

        pins = read_image_pins(self._home / LOCK) if self._home else {}
        return Docker(self.store, self.images.named, self._settings.image_repository, pins)
