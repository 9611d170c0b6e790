"""An abi3 wheel is built once, by the oldest Python that makes one, and tested on each."""

import re
import threading
from collections.abc import Sequence

from tfbuild.driver.job import Job
from tfbuild.driver.outcome import Built
from tfbuild.project.build_systems import MANIFESTS
from tfbuild.project.metadata import Project
from tfbuild.settings.model import Settings
from tfbuild.wheels.pythons import is_shareable, serves

_SIGN_OF_ABI3 = re.compile(r"limited[-_]api|py[-_]api|abi3", re.IGNORECASE)


def may_be_abi3(project: Project, settings: Settings) -> bool:
    """A guess from the build's files, on which no wheel depends."""
    files = (project.folder / name for name in MANIFESTS)
    texts = [path.read_text(errors="replace") for path in files if path.is_file()]
    texts.append(repr((settings.config_settings, settings.environment)))
    return any(map(_SIGN_OF_ABI3.search, texts))


class SharedWheels:
    """Lets a job use the wheel of an earlier Python of its family."""

    def __init__(self, project: Project, jobs: Sequence[Job]) -> None:
        self._project = project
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
        return may_be_abi3(self._project, job.target.settings)

    def find(self, job: Job) -> tuple[Job, Built] | None:
        """The first earlier job whose wheel serves this one's Python. It waits for them."""
        for earlier in self._jobs[: self._jobs.index(job)]:
            if earlier.target.family == job.target.family:
                self._offered[earlier].wait()
                built = self._built.get(earlier)
                if built and serves(built.path.name, job.target.python):
                    return earlier, built
        return None
