"""The engine that reuses results. An action's digest is the key of its result."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec

from tfbuild.engines import objects
from tfbuild.engines.base import Engine
from tfbuild.engines.caller import Caller, Owner
from tfbuild.engines.stores import Stores
from tfbuild.files import writing_to
from tfbuild.steps.action import Action, BeforeAll, BuildRequirement, ProveSdist, Query
from tfbuild.steps.result import Finished, Result
from tfbuild.util import events
from tfbuild.util.digests import digest, sha256_of
from tfbuild.util.serialize import to_json

_RESULT = "result.json"
_LOG = "log"


class CachedEngine:
    """It also keeps what an action found missing, so that the next run need not find out again."""

    def __init__(self, inner: Engine, stores: Stores) -> None:
        self._inner = inner
        self._stores = stores

    def run(self, action: Action, caller: Caller) -> Finished:
        """Returns before-all's result in place of the action's, if that step did not get through.

        The caller's log gets the step's output, unless the step found something missing.
        """
        if caller.reuses and (found := self._find(action, caller.owner)):
            if not found.result.missing:
                _repeat(found, caller.log)
            return found
        before_all = None
        if action.before_all:
            before_all = self._run_before_all(action.before_all, caller)
            if not before_all.result.is_success:
                return before_all
        return self._run_and_keep(action, caller, before_all)

    def _run_before_all(self, action: Action, caller: Caller) -> Finished:
        """Under a lock, as all Pythons of a family want it at once."""
        with self._stores.of(action).cache.lock(f"before-all-{action.key}"):
            found = self._find(action, caller.owner)
            if found is None:
                return self._run_and_keep(action, replace(caller, reuses=True), None)
        if not found.result.missing:
            _repeat_warnings(found)
        return found

    def _run_and_keep(
        self, action: Action, caller: Caller, before_all: Finished | None
    ) -> Finished:
        if caller.on_miss:
            caller.on_miss(action)
        log_start = caller.log.stat().st_size
        finished = self._inner.run(action, caller, before_all)
        if finished.result.missing:
            os.truncate(caller.log, log_start)
        if not caller.reuses or finished.result.failure or not finished.result.is_reusable:
            return finished
        _append(caller.log, finished.folder / _LOG, log_start)
        (finished.folder / _RESULT).write_bytes(to_json(finished.result))
        results = self._stores.of(action)
        keys = _keys(action, caller.owner)
        is_all_its_own = caller.owner and objects.is_only_writer(results, caller.owner)
        folder = results.get(
            _kind(action), keys[0 if is_all_its_own else -1], finished.folder.replace
        )
        # Another run may have got there first, with other bytes.
        kept = msgspec.structs.replace(_read_result(folder), stages=finished.result.stages)
        return Finished(action, kept, folder)

    def _find(self, action: Action, owner: Owner | None) -> Finished | None:
        results = self._stores.of(action)
        kind = _kind(action)
        for key in _keys(action, owner):
            folder = results.find(kind, key)
            if folder is None:
                continue
            if result := _read_if_intact(folder):
                return Finished(action, result, folder, reused=True)
            events.warn(f"cache entry {kind}/{key} is damaged; making it again")
            results.forget(kind, key)
        return None


def _kind(action: Action) -> str:
    """The part of the cache that holds its result."""
    step = action.step
    if step.root == "test" or isinstance(step, ProveSdist):
        return "tests"
    kinds = {BeforeAll: "prefixes", BuildRequirement: "requirements", Query: "resolutions"}
    return kinds.get(type(step), "wheels")


def _keys(action: Action, owner: Owner | None) -> list[str]:
    """One for any project with this action, one for the owner alone, or both in that order.

    Another build may have written the objects that a step uses, and only the owner trusts that.
    """
    shared = action.key
    if owner is None:
        return [shared]
    own = digest(shared, owner.id)
    if action.before_all or action.step.root == "before_all":
        return [own]
    return [shared] if action.step.root == "test" else [shared, own]


def _read_result(folder: Path) -> Result:
    return msgspec.json.decode((folder / _RESULT).read_bytes(), type=Result)


def _read_if_intact(folder: Path) -> Result | None:
    try:
        result = _read_result(folder)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    file = folder / result.file
    if (result.file or result.build) and not (file.parent == folder and file.is_file()):
        return None
    if result.build and (result.build.wheel, result.build.sha256) != (file.name, sha256_of(file)):
        return None
    return result


def _repeat(found: Finished, log: Path) -> None:
    _append(found.folder / _LOG, log)
    _repeat_warnings(found)


def _repeat_warnings(found: Finished) -> None:
    """What a step left undone is still undone."""
    for warning in found.result.warnings:
        events.warn(warning)


def _append(source: Path, destination: Path, start: int = 0) -> None:
    with source.open("rb") as old, writing_to(destination), destination.open("ab") as new:
        old.seek(start)
        shutil.copyfileobj(old, new)
