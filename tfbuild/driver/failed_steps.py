"""Keeping the folders of a step that failed, for `tfbuild run --failed`."""

import shutil
from pathlib import Path

import msgspec

from tfbuild.cache import Cache
from tfbuild.locks.pin import Pin
from tfbuild.project.needs import RootKind
from tfbuild.project.source import Source
from tfbuild.steps.action import Adjustments, Call
from tfbuild.steps.result import WORKSPACE, Finished
from tfbuild.util.digests import digest
from tfbuild.util.serialize import to_json

_RECORD = "failed-step.json"


class FailedStep(msgspec.Struct, frozen=True):
    """With the manifest, it gives the step's action again. That itself may hold credentials."""

    root: RootKind
    call: Call
    pins: tuple[Pin, ...]
    adjustments: Adjustments


def folder_of(cache: Cache, source: Source) -> Path:
    """It has a folder for each target that failed in the project's last run."""
    return cache.root / "failed" / digest(source.given)


def keep(finished: Finished, wheel: Path | None, kept: Path) -> bool:
    """Moves its workspace to the new folder `kept`. Returns False if it left none."""
    action = finished.action
    call = finished.result.failed_call
    if call is None or finished.result.failure is None:
        return False
    kept.mkdir(parents=True)
    (finished.folder / WORKSPACE).rename(kept / WORKSPACE)
    if wheel:  # the next run may have another output folder, or have emptied this one
        shutil.copy(wheel, kept)
    step = FailedStep(action.step.root, call, action.pins, action.adjustments)
    (kept / _RECORD).write_bytes(to_json(step))
    return True


def is_kept(kept: Path) -> bool:
    return (kept / _RECORD).is_file()


def read(kept: Path) -> FailedStep:
    return msgspec.json.decode((kept / _RECORD).read_bytes(), type=FailedStep)
