"""`wheel --fix`: applying the settings that failures name, and keeping those that work."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfbuild.cache import Cache
from tfbuild.driver.lock import downloads
from tfbuild.driver.manifest import Manifest, TargetResult
from tfbuild.driver.request import Request, open_request
from tfbuild.driver.wheels import build_wheels, checked_targets
from tfbuild.errors import Error
from tfbuild.generate.files import Change, apply, changes, generated_files, kinds_in_use
from tfbuild.locks.upgrade import Upgrade
from tfbuild.migrate import test_command
from tfbuild.settings.editing import Table, editing, key_of, restored_on_failure, set_value
from tfbuild.settings.fixes import Fix, fixes_in
from tfbuild.settings.model import specs
from tfbuild.settings.readers import Flag
from tfbuild.steps.test.sources import SDIST_HINT
from tfbuild.util import events, process

MAX_ROUNDS = 20
_STAGES = ("prepare", "build", "repair", "verify", "sdist", "build from the sdist", "test")


class _DidNotHelp(Exception):
    """Undoes a round."""


class Fixer:
    """Each round changes the project's files, so that the last build is of what stays there."""

    def __init__(self, source: Path, flags: Sequence[Flag], cache: Cache) -> None:
        self._source = source
        self._given = list(flags)
        self._cache = cache
        self.flags: list[Flag] = []  # what no file could hold
        self.saved: list[Fix] = []

    def request(self) -> Request:
        return open_request(self._source, "wheel", [*self._given, *self.flags], self._cache)

    def build(self, only: Sequence[str]) -> Manifest:
        """The manifest of the last build. It ends when no failure names anything new."""
        manifest = self._build(only)
        tried: set[Fix] = set()
        for _ in range(MAX_ROUNDS):
            before = manifest
            named = ((fix, result) for result in before.targets for fix in self._named(result))
            fixes = {fix: result for fix, result in named if fix not in tried}
            if not fixes:
                break
            tried.update(fixes)
            try:
                with self._trying(fixes):
                    manifest = self._build(only)
                    if not any(map(self._has_got_further, before.targets, manifest.targets)):
                        raise _DidNotHelp
            except (_DidNotHelp, Error) as problem:
                process.resume()
                cause = f": {problem.message}" if isinstance(problem, Error) else ""
                events.note(f"that did not help, and is undone{cause}", "fix")
                break
        return manifest

    def _named(self, result: TargetResult) -> list[Fix]:
        hint = result.failure.hint if result.failure else ""
        if hint != SDIST_HINT:
            return fixes_in(hint)
        # Its own test command cannot start, so the tests that it does ship stand in.
        guessed = test_command.from_files(self.request().project)
        return [
            Fix(name, str(item))
            for name, value in guessed.items()
            for item in (value if isinstance(value, list) else [value])
        ]

    def _has_got_further(self, old: TargetResult, new: TargetResult) -> bool:
        asked = set(self._named(old))
        if old.failure is None or not asked:
            return False
        if new.failure is None or _order(new.failure.stage) > _order(old.failure.stage):
            return True
        # Another failure of the same command counts. One to get the package does not.
        has_run = new.failure.stage == old.failure.stage and bool(new.failure.log_tail)
        return has_run and asked.isdisjoint(self._named(new))

    def _build(self, only: Sequence[str]) -> Manifest:
        request = self.request()
        return build_wheels(request, checked_targets(request, only))

    @contextmanager
    def _trying(self, fixes: dict[Fix, TargetResult]) -> Iterator[None]:
        """If the block raises, the files and the flags are as they were."""
        request = self.request()
        earlier_flags = list(self.flags)
        earlier_saved = list(self.saved)
        try:
            # Files that are edited, or were generated with flags, are left to `tfbuild generate`.
            is_sdist = request.project.source.is_sdist
            follows_settings = not is_sdist and not self._pending_changes()
            with restored_on_failure(*_changeable_files(request)):
                for fix, result in fixes.items():
                    self._apply(request, fix, result)
                if not is_sdist:
                    self._update_locks()
                if follows_settings:
                    apply(self._pending_changes(), request.project.source.home)
                yield
        except BaseException:
            self.flags = earlier_flags
            self.saved = earlier_saved
            raise

    def _apply(self, request: Request, fix: Fix, result: TargetResult) -> None:
        assert result.failure is not None
        cause = result.failure.hint.partition(";")[0]
        events.note(f"{cause}; trying {fix.setting} {fix.value}", "fix")
        if not request.project.source.is_sdist:
            save_fix(self._as_committed("wheel"), fix)
            self.saved.append(fix)
        spec = specs()[fix.setting]
        target = next(each for each in self.request().targets() if each.id == result.id)
        value = getattr(target.settings, spec.attribute)
        if fix.value not in (value if fix.is_for_list else [value]):
            # The first flag replaces a list, so it is repeated in full.
            is_given = any(flag.spec == spec for flag in (*self._given, *self.flags))
            kept = value if fix.is_for_list and not is_given else ()
            self.flags += (Flag(spec, each, "the command line") for each in (*kept, fix.value))

    def _as_committed(self, command: str) -> Request:
        """With only the flags that tell of this machine, such as its mirrors."""
        of_machine = [flag for flag in self._given if flag.spec.topic == "run"]
        kept = [flag for flag in of_machine if flag.spec.name not in ("sdist", "locked")]
        return open_request(self._source, command, kept, self._cache, relocking=command == "lock")

    def _update_locks(self) -> None:
        """For the Pythons and architectures that they have, unless the settings name some."""
        request = self._as_committed("lock")
        locks = request.locks
        if not locks.toolchain:
            return
        request = request.with_default("arch", list(locks.architectures()))
        locked = (each for each in request.targets() if locks.path_of("build", each).is_file())
        request = request.with_default("py", [target.python.name for target in locked])
        downloads.update(request, Upgrade(), whole=True)

    def _pending_changes(self) -> list[Change]:
        request = self._as_committed("generate")
        return list(changes(request, kinds_in_use(request)))

    def command_line(self) -> str:
        return shlex.join(f"--{flag.spec.name}={flag.value}" for flag in self.flags)


def save_fix(request: Request, fix: Fix) -> None:
    """In `[tool.tfbuild]`, and in each of its overrides and variants that would replace it."""
    spec = specs()[fix.setting]
    committed = request.config.committed()
    values = [getattr(committed.resolve((each.id,)), spec.attribute) for each in request.targets()]
    with editing(request.project.source.root / "pyproject.toml", "tfbuild") as table:
        if fix.is_for_list and key_of(table, fix.setting) not in table:
            # It will replace what cibuildwheel's table, or the project's files, have given.
            common = [item for item in values[0] if all(item in value for value in values)]
            set_value(table, fix.setting, common)
        inner = [*table.get("overrides", ()), *table.get("variants", {}).values()]
        for level in (table, *(each for each in inner if key_of(each, fix.setting) in each)):
            _add(level, fix)


def _add(table: Table, fix: Fix) -> None:
    key = key_of(table, fix.setting)
    if not fix.is_for_list:
        set_value(table, key, fix.value)
    elif isinstance(table[key], list):
        if fix.value not in table[key]:
            table[key].append(fix.value)
    else:
        set_value(table, key, [*specs()[fix.setting].kind.parse(str(table[key])), fix.value])


def _changeable_files(request: Request) -> Iterator[Path]:
    if request.project.source.is_sdist:
        return
    yield request.project.source.root / "pyproject.toml"
    if request.locks.toolchain:
        yield from filter(Path.is_file, request.locks.path.glob("*lock*"))
    yield from generated_files(request)


def _order(stage: str) -> int:
    return _STAGES.index(stage) if stage in _STAGES else 0
