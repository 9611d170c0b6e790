"""What the benchmarks of builds share."""

import functools
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import real
from support import REPOSITORY, environment
from tfbuild.cache import default_root
from tfbuild.util.cleanup import at_exit

TFBUILD = Path(sys.executable).with_name("tfbuild")
UV = Path(sys.executable).with_name("uv")
LAST_RELEASE = "b0f1fe56f55f3e0e4fb0117b79eadf266c3ad90f"
SIX, TWO = ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14"), ("3.11", "3.12")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")


class Times:
    """Seconds, by the name of what was timed."""

    def __init__(self):
        self._seconds = defaultdict(list)

    def measure(self, name, work, *arguments, **options):
        start = time.perf_counter()
        work(*arguments, **options)
        self._seconds[name].append(time.perf_counter() - start)
        print(f"{name}: {self._seconds[name][-1]:.2f} s", file=sys.stderr, flush=True)

    def show(self):
        for name, times in self._seconds.items():
            spread = f"{min(times):.3f} to {max(times):.3f}"
            print(f"| {name} | {statistics.median(times):.3f} s | {spread} |", flush=True)


def medians(rounds, cases):
    times = Times()
    for _ in range(rounds):
        for name, case in cases.items():
            times.measure(name, case)
    times.show()


def few(rounds):
    """For work that takes minutes."""
    return max(1, rounds // 3)


@dataclass(frozen=True)
class Release:
    """An installed tfbuild, and its cache."""

    name: str
    program: Path
    cache: Path

    def environment(self, **variables):
        return environment(**{"PYTHONPATH": None, "TFBUILD_CACHE_DIR": self.cache} | variables)

    def build(self, source, name, pythons, *flags, **variables):
        words = ("wheel", "--no-cibuildwheel", "--py", ",".join(pythons), *real.flags(name), *flags)
        output = source.with_name("wheels")
        call(self.program, *words, "-o", output, cwd=source, env=self.environment(**variables))


CURRENT = Release("tfbuild", TFBUILD, default_root())
ours = CURRENT.build


@functools.cache
def both_releases():
    """The last release, installed from this repository's history, and the present code."""
    folder = Path(at_exit.enter_context(tempfile.TemporaryDirectory(dir=default_root().parent)))
    call(UV, "venv", "-p", sys.executable, folder / "venv")
    source = f"git+{REPOSITORY.as_uri()}@{LAST_RELEASE}"
    call(UV, "pip", "install", "--compile-bytecode", "-p", folder / "venv", source)
    return Release("0.2.0", folder / "venv/bin/tfbuild", folder / "cache"), CURRENT


def add_comment(path):
    with path.open("a") as file:
        file.write(f"# {uuid.uuid4()}\n")
