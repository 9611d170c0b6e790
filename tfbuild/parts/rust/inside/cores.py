"""Running rustc within the run's budget of cores, which the C compilers' launcher also keeps."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import subprocess
import time
from collections.abc import Iterator
from typing import IO

_JOBS = "/run/jobs"
_POLL_SECONDS = 0.01
NESTED = "TFBUILD_LAUNCHED"  # tells the linker that it has a core


def _locked_if_free(path: str) -> IO[bytes] | None:
    file = open(path, "rb")  # noqa: SIM115 - the lock lasts until the caller closes it
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _free_core(cores: list[str]) -> IO[bytes] | None:
    return next(filter(None, map(_locked_if_free, cores)), None)


@contextlib.contextmanager
def after_twin(key: str) -> Iterator[None]:
    """If another Python's build is compiling the same crate, waiting for it gives a cache hit."""
    with open(f"{_JOBS}/twins/{key}", "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def run(command: list[str]) -> int:
    """Waits for a core. rustc gets a jobserver that holds the further cores which are idle."""
    cores = glob.glob(f"{_JOBS}/core-*")
    with open(f"{_JOBS}/queue", "rb") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        while (core := _free_core(cores)) is None:
            time.sleep(_POLL_SECONDS)
    pipe = os.pipe()
    flags = f"-j --jobserver-fds={pipe[0]},{pipe[1]} --jobserver-auth={pipe[0]},{pipe[1]}"
    env = {**os.environ, "CARGO_MAKEFLAGS": flags, NESTED: "1"}
    with core, subprocess.Popen(command, env=env, pass_fds=pipe) as rustc:
        _lend_idle_cores(rustc, cores, *pipe)
    return rustc.returncode


def _lend_idle_cores(
    rustc: subprocess.Popen[bytes], cores: list[str], tokens: int, to: int
) -> None:
    """Takes back what rustc is not using as soon as another compiler waits."""
    # Opened anew, as rustc's own reads must still block.
    unused = os.open(f"/proc/self/fd/{tokens}", os.O_RDONLY | os.O_NONBLOCK)
    lent: list[IO[bytes]] = []
    while rustc.poll() is None:
        time.sleep(_POLL_SECONDS)
        empty_queue = _locked_if_free(f"{_JOBS}/queue")
        if empty_queue:
            with empty_queue:
                if core := _free_core(cores):
                    lent.append(core)
                    os.write(to, b"+")
        else:
            with contextlib.suppress(BlockingIOError):
                if lent and os.read(unused, 1):
                    lent.pop().close()
    for core in lent:
        core.close()
