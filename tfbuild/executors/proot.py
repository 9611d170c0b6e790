"""Runs commands under proot, which needs only ptrace. `parts/proot` has its extension."""

import ctypes
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.executors.base import Command, Executor, Guarantees, with_gpu, with_network
from tfbuild.executors.gpu import find_gpu
from tfbuild.toolchain.accounts import accounts
from tfbuild.toolchain.layer import Layer
from tfbuild.toolchain.root import Mount, Root
from tfbuild.toolchain.store import Store
from tfbuild.util import process

_DEVICES = ("null", "zero", "full", "random", "urandom")
_TERMINALS = ("tty", "ptmx", "pts")
_DEVICE_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}
_LOG = "/run/log"  # where /dev/stdout leads
_LANDLOCK_CREATE_RULESET = 444
_ASK_VERSION = 1
_OLDEST_LANDLOCK = 2  # the first that lets a file move to another folder
_PTRACE_HINT = (
    "allow ptrace: kernel.yama.ptrace_scope must be 0 or 1, and a container needs a seccomp "
    "profile that has it, as Docker's and containerd's default ones do"
)
_ALWAYS_WEAKER = (
    "code that sets out to can reach this machine's network, and learn which files exist"
)
_WITHOUT_LANDLOCK = (
    "this machine has no Landlock (Linux 5.19), so code that sets out to can do all that "
    "this user can"
)


class PtraceDenied(Error):
    """This machine does not let a process trace its own children."""


def landlock_version() -> int:
    """Negative if the kernel lacks it, or a seccomp profile denies it."""
    return int(ctypes.CDLL(None).syscall(_LANDLOCK_CREATE_RULESET, None, 0, _ASK_VERSION))


class Proot(Executor):
    """Translates the paths and addresses in each of a command's system calls."""

    name = "proot"
    guarantees = Guarantees(
        no_network=True, private_loopback=True, private_processes=True, read_only_layers=True
    )

    def __init__(self, store: Store, proot: Layer) -> None:
        """Raises PtraceDenied unless this machine lets proot start."""
        super().__init__(store)
        self._programs = store.folder_of(proot)
        self._uses_landlock = landlock_version() >= _OLDEST_LANDLOCK
        self._shared = _shared_mounts(store) | {proot.path: Mount(self._programs)}
        self._require_ptrace(f"{proot.path}/probe")

    @property
    def weakness(self) -> str:
        return _ALWAYS_WEAKER if self._uses_landlock else _WITHOUT_LANDLOCK

    def _require_ptrace(self, probe: str) -> None:
        with self.store.cache.scratch() as folder:
            log = folder / "log"
            status = self.run(Root("builder", (), {}, {}), Command((probe,), "/", log))
            said = log.read_text(errors="replace").strip().partition("\n")[0]
        if status and "ptrace" in said:
            raise PtraceDenied(
                f"this machine denies ptrace, which proot needs: {said}", _PTRACE_HINT
            )
        if status:
            raise Error(f"proot does not start on this machine: {said}", "use another executor")

    def run(self, root: Root, command: Command) -> int:
        root = with_network(root) if command.network else root
        if command.gpu and (gpu := find_gpu()):
            devices = {str(each): Mount(each, writable=True) for each in gpu.devices}
            root = with_gpu(root, gpu).plus(devices | {"/sys": Mount(Path("/sys"))})
        try:
            with self.store.cache.scratch() as folder:
                return self._run_in(folder, root, command)
        finally:
            if not self._uses_landlock:
                self.store.cache.check_again()

    def _run_in(self, folder: Path, root: Root, command: Command) -> int:
        layers = {path: Mount(host) for path, host in self.folders_of(root.layers).items()}
        for name in ("shm", "glue"):
            (folder / name).mkdir()
        mounts = {**layers, **self._shared, "/dev/shm": Mount(folder / "shm", writable=True)}
        if command.log:
            command.log.touch()
            mounts[_LOG] = Mount(command.log, writable=True)
        mounts |= root.mounts
        _make_skeleton(folder / "root", mounts, {**root.links, **_DEVICE_LINKS})
        has_terminal = not command.log and sys.stdin and sys.stdin.isatty()
        options = {"n": command.network, "t": has_terminal, "l": self._uses_landlock}
        (folder / "plan").write_bytes(_plan(options, mounts))
        env = {
            **root.env,
            # As root, tar would try to restore owners, which the sandbox's user never does.
            "TAR_OPTIONS": "--no-same-owner",
            "PROOT_LOADER": str(self._programs / "loader"),
            "PROOT_TMP_DIR": str(folder / "glue"),
            "PROOT_DONT_POLLUTE_ROOTFS": "1",
        }
        return process.run(
            [
                self._programs / "proot",
                "--kill-on-exit",
                "-r",
                "root",
                "-w",
                command.cwd,
                *command.argv,
            ],
            env=env,
            cwd=folder,
            log=command.log,
            attached=not command.log,
            timeout=command.timeout,
            stop_file=command.stop_file,
        ).status


def _shared_mounts(store: Store) -> dict[str, Mount]:
    """Commands run as the real user, whom a root then knows as its own."""
    devices = (Path("/dev", name) for name in (*_DEVICES, *_TERMINALS))
    mounts = {str(path): Mount(path, writable=True) for path in devices if path.exists()}
    mounts["/proc"] = Mount(Path("/proc"))
    folder = store.cache.folder()
    for name, content in accounts(os.getuid(), os.getgid()).items():
        (folder / name).write_text(content)
        mounts[f"/etc/{name}"] = Mount(folder / name)
    return mounts


def _make_skeleton(top: Path, mounts: Mapping[str, Mount], links: Mapping[str, str]) -> None:
    """The folder that is `/`: the links, and a place for each mount that is not within another."""
    for path, mount in mounts.items():
        if not any(path.startswith(f"{other}/") for other in (*mounts, *links)):
            place = top / path.lstrip("/")
            place.parent.mkdir(parents=True, exist_ok=True)
            if mount.host.is_dir():
                place.mkdir()
            else:
                place.touch()
    for path, destination in links.items():
        link = top / path.lstrip("/")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(destination)


def _plan(options: Mapping[str, object], mounts: Mapping[str, Mount]) -> bytes:
    """As the extension's main.c reads it."""

    def letters(chosen: Mapping[str, object]) -> str:
        return "".join(letter for letter, holds in chosen.items() if holds)

    words = [letters(options)]
    earlier: list[str] = []
    for path in sorted(
        mounts, key=lambda path: (mounts[path].host, not mounts[path].writable, path)
    ):
        mount = mounts[path]
        host = f"{mount.host}/"
        is_alias = host.startswith(tuple(earlier))
        words += [letters({"w": mount.writable, "a": is_alias}), str(mount.host), path]
        earlier.append(host)
    return b"".join(os.fsencode(word) + b"\0" for word in words)
