"""Keeping the folders of a step that failed, for `tfbuild run --failed`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from tfbuild.backend.adjustments import Adjustments
from tfbuild.cache import Cache
from tfbuild.driver.run import Run
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.project.needs import RootKind
from tfbuild.project.source import Source
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.steps.workspace.workspace import ENTRY, Call, Workspace
from tfbuild.util.digests import digest
from tfbuild.util.serialize import to_json
from tfbuild.util.trees import remove

_RECORD, _TREE = "step.json", "tree"


@dataclass(frozen=True)
class FailedStep:
    """What it takes to set the step's workspace up again."""

    kind: RootKind
    call: Call
    pins: tuple[Pin, ...]
    adjustments: Adjustments = Adjustments()


def folder_of(cache: Cache, source: Source) -> Path:
    """It has a folder for each target that failed in the project's last run."""
    return cache.root / "failed" / digest(source.given)


@contextmanager
def keeping_failure(space: Workspace) -> Iterator[None]:
    """If the run keeps failed steps, and the block fails in a command of this workspace."""
    try:
        yield
    except CommandFailed:
        if space.run.failed_steps and space.last_call:
            kept = space.run.failed_steps / space.target.id
            remove(kept)
            kept.mkdir(parents=True)
            remove(space.step / ENTRY)  # it holds the values of passed variables
            space.folder.rename(kept / _TREE)
            (kept / _RECORD).write_bytes(
                to_json(FailedStep(space.kind, space.last_call, space.pins, space.adjustments))
            )
        raise


def forget(run: Run, target: Target) -> None:
    """For a step that is about to be tried again."""
    if run.failed_steps:
        remove(run.failed_steps / target.id)


def read(kept: Path) -> FailedStep:
    return msgspec.json.decode((kept / _RECORD).read_bytes(), type=FailedStep)


def adopt(space: Workspace, kept: Path) -> None:
    """Gives a workspace of the same kind the failed one's folders in place of its own."""
    own, tree = space.folder, (kept / _TREE).resolve()

    def moved(path: Path) -> Path:
        return tree / path.relative_to(own) if path.is_relative_to(own) else path

    mounts = {
        path: replace(mount, host=moved(mount.host)) for path, mount in space.root.mounts.items()
    }
    space.root = replace(space.root, mounts=mounts)
    for name in ("folder", "tmp", "step", "source", "project", "venv"):
        setattr(space, name, moved(getattr(space, name)))
