"""One target on its way through the stages."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfbuild.driver.manifest import FOLDER, Stage
from tfbuild.driver.run import Run
from tfbuild.files import replacing
from tfbuild.plan import Target
from tfbuild.resolve.requirements import Requirements
from tfbuild.toolchain.toolchain import Toolchain
from tfbuild.util import events


class Job:
    """What a target's stages work with, and how long each took. It holds none of their results."""

    def __init__(self, run: Run, requirements: Requirements, name: str = "") -> None:
        self.run, self.machine = run, run.machine
        self.requirements = requirements
        self.log = run.output / FOLDER / "logs" / f"{name or self.target.id}.log"
        self.junit = run.output / FOLDER / "junit" / f"{name or self.target.id}.xml"
        self.stages: list[Stage] = []

    @property
    def target(self) -> Target:
        """It gains needs as its hooks ask for them."""
        return self.requirements.target

    @property
    def toolchain(self) -> Toolchain:
        return self.machine.toolchain(self.target)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Shows and times the block."""
        start = time.time()
        try:
            with events.activity(self.target.id, name):
                yield
        finally:
            self.stages.append(Stage(name, round(start, 3), round(time.time() - start, 3)))

    def start_log(self) -> None:
        """Drops what the last run recorded of this target."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.junit.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)
        self.log.touch()

    def keep_for_debugging(self, wheel: Path) -> str:
        """Copies a wheel that failed. Returns its path within the output folder."""
        kept = f"{FOLDER}/failed/{wheel.name}"
        with replacing(self.run.output / kept) as temporary:
            shutil.copyfile(wheel, temporary)
        return kept
