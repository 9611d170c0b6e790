"""Runs commands under bubblewrap, with no privileges."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.executors.base import Command, Executor, Guarantees, with_gpu, with_network
from tfbuild.executors.gpu import find_gpu
from tfbuild.toolchain.accounts import USER_ID
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.root import Mount, Root
from tfbuild.toolchain.store import Store
from tfbuild.util import process

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL"),
    *("--uid", str(USER_ID), "--gid", str(USER_ID), "--hostname", "tfbuild"),
)
_EXIT_TIMEOUT = 10  # seconds; by then the number may be another process's
_KERNEL_FOLDERS = ("--proc", "/proc", "--dev", "/dev")
_PROBE_ATTEMPTS = 5
NAMESPACE_REMEDIES = (
    "allow user namespaces. "
    "Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. "
    "Elsewhere: sudo sysctl user.max_user_namespaces=15000. "
    "In Docker: --security-opt with seccomp=unconfined, apparmor=unconfined and "
    "systempaths=unconfined"
)


class SandboxDenied(Error):
    """This machine does not allow unprivileged user namespaces."""


class Sandbox(Executor):
    """Mounts a root's layers in new namespaces."""

    name = "sandbox"
    guarantees = Guarantees(
        no_network=True, private_loopback=True, private_processes=True, read_only_layers=True
    )

    def __init__(self, store: Store, bubblewrap: Layer) -> None:
        """Raises SandboxDenied unless this machine lets the sandbox start."""
        super().__init__(store)
        folder = store.folder_of(bubblewrap)
        self._program = folder / "bin/bwrap"
        # The new /dev would hide a cache that is in /dev/shm.
        host: list[str | Path] = ["--ro-bind", "/", "/", *_KERNEL_FOLDERS]
        host += ["--ro-bind", folder, folder]
        for _ in range(_PROBE_ATTEMPTS):
            argv = [self._program, *_ISOLATION, *host, self._program, "--version"]
            probe = process.run(argv, ends_by_itself=True)
            # Binding the host's root fails if one of its mounts goes meanwhile, as Docker's do.
            if "Can't bind mount" not in probe.error_text:
                break
        if probe.status:
            raise SandboxDenied(
                f"this machine denies the sandbox: {probe.error_text}",
                f"use --executor docker or proot, or {NAMESPACE_REMEDIES}",
            )

    def run(self, root: Root, command: Command) -> int:
        root = with_network(root) if command.network else root
        options = [*_ISOLATION, *_KERNEL_FOLDERS, "--clearenv", "--chdir", command.cwd]
        if command.network:
            options.append("--share-net")
        if command.log or not sys.stdin or not sys.stdin.isatty():
            options.append("--new-session")
        if command.gpu and (gpu := find_gpu()):
            options += ["--ro-bind", "/sys", "/sys"]
            options += (
                word for each in map(str, gpu.devices) for word in ("--dev-bind", each, each)
            )
            root = with_gpu(root, gpu)
        argv: list[str | Path] = [self._program, *options, *self._filesystem(root)]
        argv += [word for name, value in root.env.items() for word in ("--setenv", name, value)]
        with tempfile.TemporaryFile(dir=self.store.cache.run_folder) as info:
            try:
                finished = process.run(
                    [*argv, "--info-fd", str(info.fileno()), "--", *command.argv],
                    log=command.log,
                    attached=not command.log,
                    timeout=command.timeout,
                    stop_file=command.stop_file,
                    pass_fds=[info.fileno()],
                    ends_by_itself=True,
                )
            finally:
                info.seek(0)
                _wait_until_empty(info.read())
        return finished.status

    def _filesystem(self, root: Root) -> Iterator[str]:
        layers = {path: Mount(folder) for path, folder in self.folders_of(root.layers).items()}
        for path, mount in sorted({**layers, **root.mounts}.items()):
            yield from ("--bind" if mount.writable else "--ro-bind", os.fspath(mount.host), path)
        for path, destination in root.links.items():
            yield from ("--symlink", destination, path)
        yield from ("--remount-ro", "/")


def _wait_until_empty(info: bytes) -> None:
    """What a command left running outlives bubblewrap for a moment, and could still swap files.

    The kernel ends the sandbox's first process last.
    """
    first = re.search(rb'"child-pid": (\d+)', info)
    deadline = time.monotonic() + _EXIT_TIMEOUT
    while first and _is_running(int(first[1])) and time.monotonic() < deadline:
        time.sleep(0.001)


def _is_running(pid: int) -> bool:
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes()
    except OSError:
        return False
    return status.rpartition(b") ")[2][:1] not in (b"Z", b"X")
