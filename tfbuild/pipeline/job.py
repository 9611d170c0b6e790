"""One target on its way through the stages."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from tfbuild import events
from tfbuild.backend.diagnosis import StepFailed
from tfbuild.backend.session import Session
from tfbuild.disk import from_os_error
from tfbuild.errors import Error
from tfbuild.locks.requirements import Requirements
from tfbuild.pipeline import manifest
from tfbuild.pipeline.manifest import FOLDER, Failure, Result, Stage
from tfbuild.plan import Target
from tfbuild.redaction import redact


def planned(target: Target) -> Result:
    return Result(
        id=target.id,
        status="planned",
        python=target.python.name,
        arch=target.platform.arch,
        glibc=target.platform.glibc,
        variant=target.variant,
        cuda=target.cuda,
        mark=target.mark,
        network=target.settings.allow_network,
        settings=manifest.recorded_settings(target.settings),
    )


class Job:
    def __init__(
        self, session: Session, target: Target, requirements: Requirements, name: str = ""
    ) -> None:
        self.session, self.target, self.requirements = session, target, requirements
        self.toolchain = session.toolchain(target)
        self.result = planned(target)
        self.result.status = "pending"
        self.result.log = f"{FOLDER}/logs/{name or target.id}.log"
        self.log = session.output / self.result.log
        self.junit = session.output / FOLDER / "junit" / f"{name or target.id}.xml"
        self.kept_wheel = ""
        self._stage = "prepare"

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._stage, start = name, time.time()
        try:
            with events.activity(self.target.id, name):
                yield
        finally:
            self.result.stages.append(Stage(name, round(start, 3), round(time.time() - start, 3)))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turns an error into this target's failure, so that the others go on."""
        start = time.time()
        try:
            yield
        except OSError as error:
            self.fail(from_os_error(error))
        except Error as error:
            self.fail(error)
        finally:
            self.result.seconds = round(time.time() - start, 2)

    def start_log(self) -> None:
        """Drops what the last run recorded of this target."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.junit.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)
        self.log.touch()

    def fail(self, error: Error) -> None:
        failure = Failure(
            self._stage,
            redact(error.message),
            redact(error.hint),
            error.exit_status,
            redact(error.log_excerpt) if isinstance(error, StepFailed) else "",
            self.kept_wheel,
        )
        self.result.status, self.result.failure = "failed", failure
        events.note(f"failed at {self._stage}", self.target.id)
