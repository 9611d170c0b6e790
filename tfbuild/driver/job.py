"""One target on its way through the steps."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from tfbuild.driver.manifest import FOLDER
from tfbuild.driver.run import Run
from tfbuild.engines.caller import Caller
from tfbuild.errors import Error
from tfbuild.files import replacing
from tfbuild.plan import Target
from tfbuild.resolve.inputs import Inputs
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.action import Action, Adjustments, Step
from tfbuild.steps.records import Stage
from tfbuild.steps.result import JUNIT, Finished
from tfbuild.toolchain.toolchain import Toolchain


class Job:
    """It hands what one step found missing on to the next, and keeps their log and times."""

    def __init__(
        self, run: Run, requirements: Requirements, output: Path | None = None, name: str = ""
    ) -> None:
        """Without an `output` folder, its log lasts only as long as the run."""
        self.run = run
        self.inputs = Inputs(requirements)
        self.output = output or run.machine.cache.folder()
        self.log = self.output / FOLDER / "logs" / f"{name or self.target.id}.log"
        self.junit = self.output / FOLDER / "junit" / f"{name or self.target.id}.xml"
        self.stages: list[Stage] = []
        self.stage = "prepare"  # the one that a failure is blamed on
        self.last: Finished | None = None
        if output is None:
            self.start_log()

    @property
    def requirements(self) -> Requirements:
        return self.inputs.requirements

    @property
    def target(self) -> Target:
        return self.requirements.target

    @property
    def toolchain(self) -> Toolchain:
        return self.run.machine.toolchains.of(self.target)

    def start_log(self) -> None:
        """Drops what the last run recorded of this target."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.junit.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)
        self.log.touch()

    def complete(
        self,
        step: Step,
        files: Mapping[str, Path] | None = None,
        *,
        reuses: bool = True,
        on_miss: Callable[[Action], None] | None = None,
    ) -> Finished:
        """Runs the step, or finds its result. Its own failure is returned, and not raised."""
        if step.root == "test":
            self.stage = "test"
        caller = Caller(self.target.id, self.log, reuses=reuses, on_miss=on_miss)
        inputs = replace(self.inputs, files=files or {})
        inputs, finished = self.run.resolver.complete(step, inputs, caller)
        self.inputs = replace(inputs, adjustments=Adjustments(), pins=None)
        self.last = finished
        if finished.result.stages and not finished.reused:
            self.stages += finished.result.stages
            self.stage = self.stages[-1].name
        if (finished.folder / JUNIT).exists():
            _copy(finished.folder / JUNIT, self.junit)
        return finished

    def complete_or_explain(self, step: Step, files: Mapping[str, Path] | None = None) -> Finished:
        """For a command that keeps no log: a failure is raised with the lines that tell why."""
        finished = self.complete(step, files)
        failure = finished.result.failure
        if failure and failure.kind == "command":
            message = f"{self.target.id}: {failure.message}\n{failure.log_excerpt}"
            raise Error(message.strip(), failure.hint)
        finished.raise_failure()
        return finished

    def keep_for_debugging(self, wheel: Path) -> str:
        """Copies a wheel that failed. Returns its path within the output folder."""
        kept = f"{FOLDER}/failed/{wheel.name}"
        _copy(wheel, self.output / kept)
        return kept


def _copy(source: Path, destination: Path) -> None:
    with replacing(destination) as temporary:
        shutil.copyfile(source, temporary)
