"""An abi3 wheel is built once, by the oldest Python that makes one, and tested on each."""

import re
import threading
from collections.abc import Sequence
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag

from tfbuild.driver.job import Job
from tfbuild.driver.outcome import Built
from tfbuild.platforms import PYTHONS, Python, version_tuple
from tfbuild.project.metadata import Project
from tfbuild.settings.model import Settings
from tfbuild.wheels.wheel import parse_name, read_metadata

_SIGN_OF_ABI3 = re.compile(r"limited[-_]api|py[-_]api|abi3", re.IGNORECASE)
_BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "meson.build", "Cargo.toml")


def serves(file_name: str, python: Python) -> bool:
    """Whether a wheel of this name can be installed on this Python."""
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
    """Whether a wheel of this name is for more than one Python."""
    return any(not tag.abi.startswith("cp") for tag in parse_name(file_name).tags)


def older_python(wheel: Path, builder: Python) -> Python | None:
    """The oldest Python at hand that installs the wheel, if that is not the one that built it."""
    if not is_shareable(wheel.name):
        return None
    try:
        allowed = SpecifierSet(str(read_metadata(wheel).get("Requires-Python", "")))
    except InvalidSpecifier:
        return None  # verify reports it
    for python in map(Python, PYTHONS):
        if version_tuple(python.version) >= version_tuple(builder.version):
            break
        if serves(wheel.name, python) and allowed.contains(f"{python.version}.99"):
            return python
    return None


def may_be_abi3(project: Project, settings: Settings) -> bool:
    """A guess from the build's files, on which no wheel depends."""
    files = (project.folder / name for name in _BUILD_FILES)
    texts = [path.read_text(errors="replace") for path in files if path.is_file()]
    texts.append(repr((settings.config_settings, settings.environment)))
    return any(map(_SIGN_OF_ABI3.search, texts))


class SharedWheels:
    """Lets a job use the wheel of an earlier Python of its family."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._built: dict[Job, Built] = {}
        self._offered = {job: threading.Event() for job in jobs}

    def offer(self, job: Job, built: Built | None) -> None:
        """Says that the job has its wheel, or with None that it never will."""
        if built:
            self._built[job] = built
        self._offered[job].set()

    def is_expected(self, job: Job) -> bool:
        """A guess that only saves work: waiting on every earlier Python would idle the cores."""
        if any(is_shareable(built.path.name) for built in list(self._built.values())):
            return True
        return may_be_abi3(job.run.project, job.target.settings)

    def find(self, job: Job) -> tuple[Job, Built] | None:
        """The first earlier job whose wheel serves this one's Python. It waits for them."""
        for earlier in self._jobs[: self._jobs.index(job)]:
            if earlier.target.family == job.target.family:
                self._offered[earlier].wait()
                built = self._built.get(earlier)
                if built and serves(built.path.name, job.target.python):
                    return earlier, built
        return None
