"""A real Dask scheduler and workers, started as users start them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from servers import wait_until
from support import environment
from tfbuild.cache import default_root

DASK = (sys.executable, "-m", "dask")
# It is also how long tfbuild waits for a worker.
IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "2s"}


@dataclass
class Member:
    process: subprocess.Popen
    log: Path
    cache: Path

    def commands(self):
        """The command lines of all that it has started."""
        found = []
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    found.append(" ".join(child.cmdline()))
        return found

    def runs(self, word):
        return any(word in command for command in self.commands())

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def wait_for_line(self, text):
        wait_until(lambda: text in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()


class Cluster(contextlib.ExitStack):
    """`within` is a command that the scheduler is started by, such as `ip netns exec`."""

    def __init__(self, folder, *options, host="127.0.0.1", within=()):
        super().__init__()
        self.folder = folder
        self.workers = {}
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "scheduler.json"
        options = ("--host", host, "--port=0", "--scheduler-file", file, *options)
        # Even without a dashboard it serves HTTP, by default on every interface.
        options += ("--no-dashboard", f"--dashboard-address={host}:0")
        self.scheduler = self._start("scheduler", [*within, *DASK, "scheduler", *options])
        self.scheduler.wait_for_line("Scheduler at")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.flag = f"--cluster={self.address}"

    def add_worker(
        self, name, *options, host="127.0.0.1", within=(), env=None, borrows=("layers", "downloads")
    ):
        """It has one core and a cache of its own, which `borrows` some kinds from the tests'."""
        cache = self.folder / f"{name}-cache"
        cache.mkdir()
        (cache / "pruned").touch()
        for kind in borrows:
            (default_root() / kind).mkdir(parents=True, exist_ok=True)
            (cache / kind).symlink_to(default_root() / kind)
        options = ("--name", name, "--nthreads=1", "--no-nanny", "--host", host, *options)
        options += ("--no-dashboard", f"--dashboard-address={host}:0")
        options += ("--local-directory", self.folder / f"{name}-space")
        variables = {"TFBUILD_CACHE_DIR": cache, **(env or {})}
        command = [*within, *DASK, "worker", self.address, *options]
        self.workers[name] = self._start(name, command, cache, **variables)
        return self.workers[name]

    def wait_for_workers(self):
        for worker in self.workers.values():
            worker.wait_for_line("Registered to")

    def with_workers(self, *names, **options):
        for name in names:
            self.add_worker(name, **options)
        self.wait_for_workers()
        return self

    def _start(self, name, command, cache=None, **variables):
        log = self.folder / f"{name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=environment(**variables),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        member = Member(process, log, cache)
        self.callback(member.kill)
        return member
