"""What only the backend can tell of the requirements, and whether the locks still agree with it.

A lock records the files that the backend read. If one has changed, the backend is asked again, so
that an edit which leaves the requirements alone makes no lock stale.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from email.message import Message
from pathlib import Path

from tfbuild.driver.run import Run
from tfbuild.errors import Error, abbreviate
from tfbuild.files import read_start
from tfbuild.locks import direct, inputs, lock_input_files
from tfbuild.locks.folder import KINDS
from tfbuild.locks.hooks_lock import hooks_of
from tfbuild.locks.inputs import Declared, Kind
from tfbuild.locks.lockfile import Asked
from tfbuild.locks.pin import Pin, with_build_requirements
from tfbuild.project.needs import Needs
from tfbuild.resolve.requirements import Requirements
from tfbuild.steps.build_space import BuildSpace, in_build_space
from tfbuild.steps.query.reads import files_read
from tfbuild.steps.workspace.diagnosis import CommandFailed, explained
from tfbuild.util import events
from tfbuild.util.digests import digest
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, headers, read_metadata

_SUBJECTS = {"build": "the backend's requirements", "requirements": "dependencies"}


@dataclass(frozen=True)
class Answers:
    """The dynamic build requirements, and the package's dependencies."""

    dynamic: tuple[str, ...]
    declared: Declared


def ask_backend(run: Run, requirements: Requirements) -> tuple[Answers, set[str]]:
    """Also returns what it read, as entries for `watched`."""
    # An unchanged run does not pay for importing these.
    from tfbuild.steps.repair import suppliers
    from tfbuild.steps.workspace.installed_wheels import build_wheels

    target, declared = requirements.target, inputs.declared_statically(run.project)

    def ask(space: BuildSpace) -> tuple[Answers, set[str]]:
        with events.activity(target.id, "ask the backend"):
            space.watches_reads = True
            made = space.call("" if declared else "prepare_metadata_for_build_wheel")
            metadata = None if declared else _metadata_in(made, target.id)
            read = files_read(space, metadata)
            linkable = suppliers.possible_versions(target, build_wheels(space))
        found = declared if metadata is None else inputs.declared_in(metadata, target)
        assert found is not None
        return Answers(space.dynamic, replace(found, built_against=linkable)), read

    try:
        return in_build_space(run, requirements, run.machine.cache.folder() / "log", ask)
    except CommandFailed as failure:
        raise explained(failure, target) from None


def _metadata_in(folder: Path, target_id: str) -> Message:
    for wheel in folder.glob("*.whl"):
        return read_metadata(wheel)
    for path in folder.glob("*.dist-info/METADATA"):
        return headers(read_start(path, MAX_METADATA_BYTES))
    hint = "declare the dependencies in [project]"
    raise Error(f"{target_id}: the backend wrote no METADATA", hint)


def record(
    run: Run,
    requirements: Requirements,
    kind: Kind,
    answers: Answers,
    read: set[str],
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
    if kind == "build" or inputs.declared_statically(run.project) is None:
        entries |= read
    elif not entries:
        return None
    snapshot = run.snapshot(requirements.target)
    return Asked(
        _digest(kind, requirements, answers),
        lock_input_files.digests(entries, snapshot, requirements.locks, requirements.target),
    )


def _digest(kind: Kind, requirements: Requirements, answers: Answers) -> str:
    project, target = requirements.project, replace(requirements.target, needs=Needs())
    assert project is not None
    if kind == "build":
        wanted = inputs.build_inputs(project, target, answers.dynamic)
    else:
        declared = inputs.declared_statically(project) or answers.declared
        wanted = inputs.test_inputs(project, target, declared)
    return digest(sorted(set(wanted.requirements)))[:8]


def doubts(run: Run, requirements: Requirements) -> Iterator[tuple[Kind, Path, Asked, list[str]]]:
    """Each lock that is otherwise current, with those of its watched files that have changed."""
    locks, target = requirements.locks, requirements.target
    if locks is None:
        return
    for kind in KINDS:
        path = locks.path_of(kind, target)
        lock = locks.read(path)
        asked = lock.asked.get(target.platform.arch) if lock else None
        if asked and kind == "build" and any(hooks_of(target)):  # there may have been none then
            asked = replace(asked, read={lock_input_files.HOOKS: "", **asked.read})
        changed = (
            lock_input_files.changed(asked.read, run.snapshot(target), locks, target)
            if asked
            else []
        )
        if asked and changed and not locks.problem(kind, target):
            yield kind, path, asked, changed


def confirm(run: Run, requirements: Requirements, answers: Answers) -> None:
    """Reports each lock that was made from other answers."""
    locks, target = requirements.locks, requirements.target
    for kind, path, asked, changed in doubts(run, requirements):
        # The answer in a lock that a variant shares is the plain target's.
        is_shared = (
            target.variant and locks and path == locks.path_of(kind, target.without_variant())
        )
        if not is_shared and _digest(kind, requirements, answers) != asked.answer:
            requirements.report_stale(
                f"{path.name} is stale: {_SUBJECTS[kind]} changed, with {abbreviate(changed)}"
            )
