"""An abi3 wheel is built once, by the oldest Python that makes one, and tested on each."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path

from packaging.tags import Tag

from tfbuild.pipeline.job import Job
from tfbuild.platforms import Python, version_tuple
from tfbuild.wheels.wheel import parse_name

_SIGN_OF_ABI3 = re.compile(r"limited[-_]api|py[-_]api|abi3", re.IGNORECASE)
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "meson.build", "Cargo.toml")


def serves(file_name: str, python: Python) -> bool:
    return any(_tag_serves(tag, python) for tag in parse_name(file_name).tags)


def _tag_serves(tag: Tag, python: Python) -> bool:
    own = version_tuple(python.version)[1]
    interpreter = re.fullmatch(r"(cp|py)3(\d*)", tag.interpreter)
    if tag.abi == python.abi or not interpreter:
        return tag.abi == python.abi
    minor = int(interpreter[2] or 0)
    if tag.abi == "none":
        return minor <= own if interpreter[1] == "py" else minor == own
    return minor <= own and tag.abi == ("abi3t" if python.free_threaded else "abi3")


def is_shareable(file_name: str) -> bool:
    return any(not tag.abi.startswith("cp") for tag in parse_name(file_name).tags)


class Sharing:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._wheels: dict[Job, Path] = {}
        self._settled = {job: threading.Event() for job in jobs}

    def settle(self, job: Job, wheel: Path | None) -> None:
        """Says that the job has its wheel, or never will."""
        if wheel:
            self._wheels[job] = wheel
        self._settled[job].set()

    def expects_to_share(self, job: Job) -> bool:
        """A guess that only saves work: waiting on every earlier Python would idle the cores."""
        files = (job.session.project.folder / name for name in _BUILD_FILES)
        texts = [path.read_text(errors="replace") for path in files if path.is_file()]
        settings = job.target.settings
        told = repr((settings.config_settings, settings.environment))
        known = any(is_shareable(wheel.name) for wheel in list(self._wheels.values()))
        return known or any(map(_SIGN_OF_ABI3.search, [*texts, told]))

    def lender(self, job: Job) -> tuple[Job, Path] | None:
        for earlier in self._jobs[: self._jobs.index(job)]:
            if earlier.target.family == job.target.family:
                self._settled[earlier].wait()
                wheel = self._wheels.get(earlier)
                if wheel and serves(wheel.name, job.target.python):
                    return earlier, wheel
        return None
