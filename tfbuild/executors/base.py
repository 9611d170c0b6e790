"""What all executors share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from tfbuild.cache import disk
from tfbuild.errors import Error
from tfbuild.executors.gpu import Gpu
from tfbuild.network.certificates import ca_bundle
from tfbuild.network.http import proxy_variables
from tfbuild.toolchain import paths
from tfbuild.toolchain.layer import Builder, Layer
from tfbuild.toolchain.root import Mount, Root
from tfbuild.toolchain.store import Store
from tfbuild.util import events

_CA_MOUNT = "/opt/ca-bundle.pem"


@dataclass(frozen=True)
class Command:
    """A program to run in a root, and what it may reach."""

    argv: tuple[str, ...]
    cwd: str = "/tmp"
    log: Path | None = None  # None attaches the terminal
    network: bool = False
    gpu: bool = False
    timeout: float = 0  # in seconds; 0 for none
    stop_file: Path | None = None  # on the host; the command is killed once it exists


@dataclass(frozen=True)
class Guarantees:
    """What an executor holds for every command. One suite of tests checks each claim."""

    no_network: bool  # unless the command asks for it
    private_loopback: bool  # so that steps side by side can listen on one port
    private_processes: bool  # a command sees and signals only its own, and none outlives it
    read_only_layers: bool  # and mounts, unless they are writable

    def lacking(self) -> list[str]:
        return [name.replace("_", " ") for name, holds in asdict(self).items() if not holds]


class Executor(ABC):
    """Runs commands in roots, and with that makes the layers that have a builder."""

    name: str
    guarantees: Guarantees

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def weakness(self) -> str:
        """What hostile code can do in spite of the guarantees; empty if the kernel holds them."""
        return ""

    @abstractmethod
    def run(self, root: Root, command: Command) -> int:
        """The exit status, or else process.TimedOut. `root` must mount a writable /tmp."""

    def prepare(self, root: Root) -> None:
        """Fetches and makes what running in `root` needs, which `run` would otherwise do."""
        self.folders_of(root.layers)

    def folder_of(self, layer: Layer) -> Path:
        """Any layer on this machine, made if the cache lacks it."""
        if (builder := layer.builder) is None:
            return self.store.folder_of(layer)
        return self.store.cache.get(
            "layers", layer.key, lambda out: self._build(layer, builder, out)
        )

    def folders_of(self, layers: Iterable[Layer]) -> dict[str, Path]:
        """By path in the root. Missing layers are made side by side."""
        wanted = list(layers)
        if not all(self.store.cache.has("layers", layer.key) for layer in wanted):
            with ThreadPoolExecutor(len(wanted)) as pool:  # some only wait for a builder's layers
                list(pool.map(self.folder_of, wanted))
        return {layer.path: self.folder_of(layer) for layer in wanted}

    def _build(self, layer: Layer, builder: Builder, folder: Path) -> None:
        self.folders_of(builder.root.layers)
        with events.activity(layer.name, "build"), self.store.cache.scratch() as scratch:
            mounts = {
                layer.path: Mount(folder, writable=True),
                paths.BUILDERS: Mount(builder.script.parent),
                "/tmp": Mount(scratch, writable=True),
            }
            argv = ("/bin/bash", f"{paths.BUILDERS}/{builder.script.name}", *builder.arguments)
            if self.run(builder.root.plus(mounts), Command(argv, log=scratch / "log")):
                output = (scratch / "log").read_text(errors="replace")[-2000:]
                hint = disk.hint_if_full(output)
                if not hint and ": error: " in output:
                    hint = (
                        "this compiler cannot compile tfbuild's own code; try its default version"
                    )
                raise Error(f"{builder.script.name} failed:\n{output}", hint)


def with_network(root: Root) -> Root:
    """Adds what this machine needs to reach the network: name servers, proxies and CAs."""
    files = (name for name in ("/etc/resolv.conf", "/etc/hosts") if os.path.exists(name))
    mounts = {name: Mount(Path(name).resolve()) for name in files}
    mounts[_CA_MOUNT] = Mount(Path(ca_bundle()).resolve())
    names = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT")
    return root.plus(mounts, proxy_variables() | dict.fromkeys(names, _CA_MOUNT))


def with_gpu(root: Root, gpu: Gpu | None) -> Root:
    """Adds the host's driver."""
    if gpu is None:
        return root
    files = {f"{paths.DRIVER}/{name}": path for name, path in gpu.libraries.items()}
    files |= {f"{paths.DRIVER}/bin/{name}": path for name, path in gpu.programs.items()}
    mounts = {path: Mount(host) for path, host in (files | gpu.folders).items()}
    return root.plus(mounts, {"PATH": f"{root.env['PATH']}:{paths.DRIVER}/bin"})
