"""Runs each command in a fresh container."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import Mount as DockerMount

from tfbuild.cache import Cache, start_time_if_running
from tfbuild.executors.base import Command, Executor, Guarantees, with_gpu, with_network
from tfbuild.executors.docker import terminal
from tfbuild.executors.docker.engine import LOCK, Engine, docker_errors
from tfbuild.executors.docker.images import STAGE_OF_ROLE, Image
from tfbuild.executors.gpu import find_gpu
from tfbuild.toolchain.accounts import accounts
from tfbuild.toolchain.layer import Builder, Layer
from tfbuild.toolchain.root import Mount, Root
from tfbuild.toolchain.store import Store
from tfbuild.util import events, process
from tfbuild.util.digests import digest
from tfbuild.util.once import Once
from tfbuild.util.tar import tarfile

_OWNER_LABEL = "tfbuild.owner"
_RUN_LABEL = "tfbuild.run"
_PARENT_PIPE = "/run/lifeline"
_LOG = "/run/log"
# The pipe ends when tfbuild does, even by kill -9, and then so does the container.
_INIT = (
    f'{{ read -r _ <{_PARENT_PIPE}; kill -KILL -1; }} >/dev/null 2>&1 & "$@" {{output}}; exit $?'
)


def _owner() -> str:
    return f"{os.getuid()}@{os.uname().nodename}"


def remove_abandoned(engine: Engine) -> int:
    """Removes this user's containers whose run has died. Returns how many."""
    with docker_errors("list containers"):
        found = engine.api.containers(all=True, filters={"label": f"{_OWNER_LABEL}={_owner()}"})
        runs = {each["Id"]: each["Labels"].get(_RUN_LABEL) for each in found}
        abandoned = [
            container
            for container, run in runs.items()
            if run and not start_time_if_running(Path(run))
        ]
        for container in abandoned:
            _remove(engine, container)
    return len(abandoned)


def _remove(engine: Engine, container: str) -> None:
    with suppress(APIError):  # another run, or Ctrl-C, got there first
        engine.api.remove_container(container, force=True)


def _kill(engine: Engine, container: str) -> None:
    with suppress(APIError):  # it has just ended
        engine.api.kill(container)


class Docker(Executor):
    """Runs a root's commands in its image, and mounts the layers that the image lacks.

    If the image is neither pinned nor built, a base with only links and /etc stands in.
    """

    name = "docker"
    guarantees = Guarantees(
        no_network=True, private_loopback=True, private_processes=True, read_only_layers=True
    )

    def __init__(
        self,
        store: Store,
        image_named: Callable[[str], Image],
        repository: str,
        pins: Mapping[str, str],
    ) -> None:
        super().__init__(store)
        self._engine = Engine(store)
        self._image_named = image_named
        self._repository = repository
        self._pins = pins
        self._once = Once()
        self._image_of_layer: dict[str, str] = {}  # by key, for the images that this run uses
        self._user, self._group = self._engine.user()
        self._shared = _shared_mounts(store.cache, self._user, self._group)
        self._parent_pipe = os.open(self._shared[_PARENT_PIPE].host, os.O_RDWR)
        remove_abandoned(self._engine)

    def prepare(self, root: Root) -> None:
        self._image(root)

    def _image(self, root: Root) -> tuple[str, dict[str, Mount]]:
        """The image's name, and mounts for the layers that it lacks."""
        if root.role == "builder":
            return self._without_image(root)
        image = self._image_named(root.image)
        stage = STAGE_OF_ROLE["build" if root.role == "bare" else root.role]
        tag = image.tag(stage)
        name = self._once(tag, lambda: self._finished_image(tag))
        if name is None:
            return self._without_image(root)
        held = {layer.key for layer in image.stage(stage).root.layers}
        self._image_of_layer.update(dict.fromkeys(held, name))
        if root.role == "bare":  # it runs in no image, but takes compiled layers from one
            return self._without_image(root)
        for layer in root.layers:
            if any(layer.path.startswith(f"{path}/") for path in root.mounts):  # which hides it
                held.discard(layer.key)
        return name, self._mounts_of(layer for layer in root.layers if layer.key not in held)

    def _finished_image(self, tag: str) -> str | None:
        """The pinned one, or else one that `tfbuild image build` has made."""
        if pinned := self._pins.get(tag):
            self._engine.pull(pinned, self.store.network)
            return pinned
        if self._pins:
            events.warn(f"{LOCK} does not pin {tag}; using layers made here")
        name = f"{self._repository}:{tag}"
        return name if self._engine.has(name) else None

    def _without_image(self, root: Root) -> tuple[str, dict[str, Mount]]:
        """/etc cannot be a read-only mount, as Docker adds files there."""
        mounts = self._mounts_of(root.layers)
        links = root.links
        etc = mounts.pop("/etc").host if "/etc" in mounts else None
        name = self._once(digest(links, etc), lambda: self._engine.import_base(links, etc))
        return name, mounts

    def _mounts_of(self, layers: Iterable[Layer]) -> dict[str, Mount]:
        return {path: Mount(folder) for path, folder in self.folders_of(layers).items()}

    def _build(self, layer: Layer, builder: Builder, folder: Path) -> None:
        """A layer that was compiled with an image is copied from it, which needs no compiler."""
        if image := self._image_of_layer.get(layer.key):
            self._copy_out(image, layer.path, folder)
        else:
            super()._build(layer, builder, folder)

    def _copy_out(self, image: str, path: str, folder: Path) -> None:
        api = self._engine.api
        with docker_errors("read an image"), self.store.cache.scratch() as scratch:
            container = api.create_container(image, ["/bin/bash"])["Id"]
            try:
                with (scratch / "layer.tar").open("wb") as file:
                    file.writelines(api.get_archive(container, f"{path}/.")[0])
            finally:
                _remove(self._engine, container)
            with tarfile.open(scratch / "layer.tar") as archive:
                archive.extractall(folder, filter="tar")

    def run(self, root: Root, command: Command) -> int:
        process.check_cancelled()
        api = self._engine.api
        with docker_errors("run a container"):
            container = self._create(root, command)
            try:
                with process.on_cancel(partial(_remove, self._engine, container)):
                    streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                    stream = None if command.log else api.attach_socket(container, streams)
                    api.start(container)
                    kill = partial(_kill, self._engine, container)
                    with process.watchdog(kill, command.timeout, command.stop_file):
                        status = self._wait(container, stream)
            finally:
                _remove(self._engine, container)
        process.check_cancelled()
        return status

    def _wait(self, container: str, stream: Any) -> int:
        if stream:
            if terminal.is_interactive():
                self._engine.api.resize(container, *reversed(shutil.get_terminal_size()))
            terminal.relay(stream)
        return int(self._engine.api.wait(container)["StatusCode"])

    def _create(self, root: Root, command: Command) -> str:
        image, layers = self._image(root)
        gpu = find_gpu() if command.gpu else None
        root = with_gpu(with_network(root) if command.network else root, gpu)
        mounts = {**self._shared, **layers, **root.mounts}
        if command.log:
            command.log.touch()
            mounts[_LOG] = Mount(command.log, writable=True)
        isolation: dict[str, Any] = {
            "mounts": [
                DockerMount(path, str(each.host), "bind", not each.writable)
                for path, each in mounts.items()
            ],
            "network_mode": "host" if command.network else "none",
            "extra_hosts": {"tfbuild": "127.0.0.1"},
            "devices": [f"{device}:{device}" for device in gpu.devices] if gpu else [],
            "read_only": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "shm_size": "8g",
        }
        init = _INIT.replace("{output}", f">>{_LOG} 2>&1" if command.log else "")
        created = self._engine.api.create_container(
            image,
            ["/bin/bash", "-c", init, "tfbuild", *command.argv],
            hostname="tfbuild",
            user=f"{self._user}:{self._group}",
            # As root, tar would try to restore owners, which the sandbox's user never does.
            environment={**root.env, "TAR_OPTIONS": "--no-same-owner"},
            working_dir=command.cwd,
            labels={_OWNER_LABEL: _owner(), _RUN_LABEL: str(self.store.cache.run_folder)},
            stdin_open=not command.log,
            tty=not command.log and terminal.is_interactive(),
            use_config_proxy=False,
            host_config=self._engine.api.create_host_config(**isolation),
        )
        return str(created["Id"])


def _shared_mounts(cache: Cache, user: int, group: int) -> dict[str, Mount]:
    folder = cache.folder()
    os.mkfifo(folder / "lifeline")
    mounts = {_PARENT_PIPE: Mount(folder / "lifeline")}
    for name, content in accounts(user, group).items():
        (folder / name).write_text(content)
        mounts[f"/etc/{name}"] = Mount(folder / name)
    return mounts
