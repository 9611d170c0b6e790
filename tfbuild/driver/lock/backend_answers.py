"""What only the backend can tell of the requirements, and whether the locks still agree with it.

A lock records the files that the backend read. If one has changed, the backend is asked again, so
that an edit which leaves the requirements alone makes no lock stale.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfbuild.errors import abbreviate
from tfbuild.locks import direct, inputs, lock_input_files
from tfbuild.locks.declared import declared_statically
from tfbuild.locks.folder import KINDS
from tfbuild.locks.hooks_lock import hooks_of
from tfbuild.locks.inputs import Kind
from tfbuild.locks.lockfile import Asked
from tfbuild.locks.pin import Pin, with_build_requirements
from tfbuild.project.needs import Needs
from tfbuild.project.snapshot import Snapshot
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.result import Answers
from tfbuild.util.digests import digest

_SUBJECTS = {"build": "the backend's requirements", "requirements": "dependencies"}


@dataclass(frozen=True)
class PossiblyStale:
    """A lock that is otherwise current, and those of the backend's files that have changed."""

    kind: Kind
    path: Path
    answer: str  # the digest that it was made from
    changed: list[str]


def record(
    snapshot: Snapshot,
    requirements: Requirements,
    kind: Kind,
    answers: Answers,
    read: Sequence[str],
    pins: Sequence[Pin],
) -> Asked | None:
    """For the lock's header. None if the project's declared inputs tell all."""
    assert requirements.locks is not None
    paths = (direct.path_of(pin.url) for pin in with_build_requirements(pins) if pin.is_path)
    entries = {f"{path}/**" for path in paths}
    if kind == "build":
        needs = requirements.target.needs
        entries |= {*(needs.before_all + needs.build + needs.test).scripts}
        if any(hooks_of(requirements.target)):
            entries.add(lock_input_files.HOOKS)
    if kind == "build" or declared_statically(requirements.locks.project) is None:
        entries.update(read)
    elif not entries:
        return None
    return Asked(
        _digest(kind, requirements, answers),
        lock_input_files.digests(entries, snapshot, requirements.locks, requirements.target),
    )


def _digest(kind: Kind, requirements: Requirements, answers: Answers) -> str:
    project = requirements.project
    target = replace(requirements.target, needs=Needs())
    assert project is not None
    if kind == "build":
        wanted = inputs.build_inputs(project, target, answers.dynamic)
    else:
        declared = declared_statically(project) or answers.declared
        wanted = inputs.test_inputs(project, target, declared)
    return digest(sorted(set(wanted.requirements)))[:8]


def possibly_stale_locks(snapshot: Snapshot, requirements: Requirements) -> Iterator[PossiblyStale]:
    locks = requirements.locks
    target = requirements.target
    if locks is None:
        return
    for kind in KINDS:
        path = locks.path_of(kind, target)
        lock = locks.read(path)
        asked = lock.asked.get(target.platform.arch) if lock else None
        if asked is None:
            continue
        read = asked.read
        if kind == "build" and any(hooks_of(target)):  # there may have been none then
            read = {lock_input_files.HOOKS: "", **read}
        changed = lock_input_files.changed(read, snapshot, locks, target)
        if changed and not locks.problem(kind, target):
            yield PossiblyStale(kind, path, asked.answer, changed)


def check_locks_match_backend(
    snapshot: Snapshot, requirements: Requirements, answers: Answers
) -> None:
    """Reports each lock that was made from other answers."""
    locks = requirements.locks
    target = requirements.target
    for lock in possibly_stale_locks(snapshot, requirements):
        # The answer in a lock that a variant shares is the plain target's.
        plain = locks.path_of(lock.kind, target.without_variant()) if locks else None
        is_shared = target.variant and lock.path == plain
        if not is_shared and _digest(lock.kind, requirements, answers) != lock.answer:
            cause = f"{_SUBJECTS[lock.kind]} changed, with {abbreviate(lock.changed)}"
            requirements.report_stale(f"{lock.path.name} is stale: {cause}")
