"""Which runner does what: the rows of the workflows' matrices."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfbuild.driver.request import Request
from tfbuild.errors import UsageError
from tfbuild.plan import Target
from tfbuild.settings.model import Settings
from tfbuild.util import events

Row = dict[str, Any]
_HOSTED_MINUTES = 360  # GitHub ends a job then
_OWN_MINUTES = 1440  # a job's token expires then
HOSTED = {"x86_64": "ubuntu-24.04", "aarch64": "ubuntu-24.04-arm"}


def is_hosted(labels: Sequence[str]) -> bool:
    """Whether they name one of GitHub's own Linux runners."""
    return len(labels) == 1 and bool(re.match(r"ubuntu-(latest|\d)", labels[0]))


def are_hosted(rows: Iterable[Row]) -> bool:
    return all(is_hosted(row["runner"]) for row in rows)


class Runners:
    """A job does all Pythons of one architecture, libc and variant. They share objects."""

    def __init__(self, request: Request, targets: Sequence[Target]) -> None:
        self._request = request
        self._settings = request.settings
        self._targets = targets
        self._families = {target.family_name: target for target in targets}
        # Each runner must generate the same files, whatever its own variables and flags.
        committed = request.config.committed()
        self._executor = committed.resolve().executor if committed.origins("executor") else None
        self._check()

    def on(self, labels: Sequence[str]) -> Row:
        """A hosted runner is thrown away after its job, and can allow the sandbox."""
        if self._settings.ci == "gitlab":  # where most jobs have no Docker, and need no tags
            return {
                "runner": () if labels == Settings.runner else labels,
                "executor": self._executor or "auto",
            }
        usual = "sandbox" if is_hosted(labels) else "docker"
        return {"runner": labels, "executor": self._executor or usual}

    def minutes(self, rows: Iterable[Row]) -> int:
        """The time limit of a job that builds or tests on these runners."""
        usual = _HOSTED_MINUTES if are_hosted(rows) else _OWN_MINUTES
        return math.ceil(self._settings.job_timeout / 60) or usual

    def builds(self) -> Iterator[Row]:
        settings = self._settings
        locked_on_arm = self._is_locked_on_arm()
        for number, (name, target) in enumerate(self._families.items()):
            on_arm = self._builds_on_arm(target)
            row = {"name": name, **self.on(settings.arm_runner if on_arm else settings.runner)}
            row["only"] = "*-" + target.id.partition("-")[2]
            if settings.sdist:
                row["sdist"] = number == 0
            if not locked_on_arm:
                row["locked"] = not on_arm
            yield row

    def tests(self) -> Iterator[Row]:
        settings = self._settings
        for name, target in self._families.items():
            is_cross_built = target.platform.arch == "aarch64" and not settings.build_on_arm
            if is_cross_built and settings.arm_runner:
                yield {"name": name, "kind": "native", **self.on(settings.arm_runner)}
            if self._runs_on_gpu(target):
                yield {"name": name, "kind": "gpu", **self.on(settings.gpu_runner)}

    def _builds_on_arm(self, target: Target) -> bool:
        return self._settings.build_on_arm and target.platform.arch == "aarch64"

    def _runs_on_gpu(self, target: Target) -> bool:
        return target.is_for_gpu and target.platform.arch == self._settings.gpu_runner_arch

    def _is_locked_on_arm(self) -> bool:
        native = list(filter(self._builds_on_arm, self._targets))
        if not self._request.locks.problems(native, "aarch64"):
            return True
        events.warn(
            "the locks do not cover an ARM64 machine, so its jobs build without --locked; run "
            "`tfbuild lock`, and generate again"
        )
        return False

    def _check(self) -> None:
        settings = self._settings
        if settings.build_on_arm and not settings.arm_runner:
            raise UsageError("build-on-arm needs ARM64 runners", "name their labels in arm-runner")
        tested = list(filter(self._runs_on_gpu, self._targets))
        if settings.gpu_runner and not tested:
            events.warn(
                f"gpu-runner has no job, as no {settings.gpu_runner_arch} target is for a GPU"
            )
        for target in tested:
            if not target.settings.test_command:
                raise UsageError(
                    f"gpu-runner has nothing to run for {target.id}", "set a test-command for it"
                )
