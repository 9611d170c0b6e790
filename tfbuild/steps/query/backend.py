"""Asking the backend for its requirements and the package's."""

from dataclasses import replace
from email.message import Message
from pathlib import Path

from tfbuild.errors import Error
from tfbuild.locks.declared import declared_in, declared_statically
from tfbuild.steps.build_space import build_space
from tfbuild.steps.call_backend import call_backend
from tfbuild.steps.context import StepContext
from tfbuild.steps.query.reads import files_read
from tfbuild.steps.repair import suppliers
from tfbuild.steps.result import Answers
from tfbuild.steps.workspace.installed_wheels import build_wheels
from tfbuild.util import events
from tfbuild.util.text import read_start
from tfbuild.wheels.wheel import MAX_METADATA_BYTES, headers, read_metadata


def query_backend(context: StepContext) -> None:
    target = context.action.target
    declared = declared_statically(context.project)
    hook = "" if declared else "prepare_metadata_for_build_wheel"
    with build_space(context) as space, events.activity(context.subject, "ask the backend"):
        made = call_backend(space, hook, watch_reads=True)
        metadata = None
        if declared is None:
            metadata = _metadata_in(made.folder, target.id)
            declared = declared_in(metadata, target)
        linkable = suppliers.possible_versions(target, build_wheels(space))
        context.result.answers = Answers(made.dynamic, replace(declared, built_against=linkable))
        context.result.files_read = sorted(files_read(space, metadata))


def _metadata_in(folder: Path, target_id: str) -> Message:
    if wheel := next(folder.glob("*.whl"), None):
        return read_metadata(wheel)
    if path := next(folder.glob("*.dist-info/METADATA"), None):
        return headers(read_start(path, MAX_METADATA_BYTES))
    hint = "declare the dependencies in [project]"
    raise Error(f"{target_id}: the backend wrote no METADATA", hint)
