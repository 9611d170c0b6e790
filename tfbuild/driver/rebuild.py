"""Building a manifest's wheels again, from its pins and without the caches."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import tfbuild
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import Manifest, TargetResult
from tfbuild.driver.matrix import Matrix
from tfbuild.driver.request import Request
from tfbuild.driver.run import Run
from tfbuild.engines.machine import Machine
from tfbuild.errors import UsageError
from tfbuild.locks.declared import Declared
from tfbuild.locks.pin import Pin
from tfbuild.plan import Target
from tfbuild.project.metadata import has_project, read_project
from tfbuild.proxy.replay import Replay
from tfbuild.proxy.upstream import upstream_for
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.model import Settings
from tfbuild.settings.readers import read_table
from tfbuild.toolchain.pin_file import parse_pin
from tfbuild.util import events
from tfbuild.util.digests import sha256_of
from tfbuild.util.redaction import HIDDEN, MASK, redact, register, secret_hash
from tfbuild.util.serialize import map_strings
from tfbuild.wheels.compare import differences


@dataclass(frozen=True)
class Comparison:
    """How a rebuilt wheel compares with the original."""

    id: str
    wheel: str
    same: bool
    differences: list[str]


@dataclass(frozen=True)
class _Recorded(Requirements):
    result: TargetResult

    def for_build(self, dynamic: Sequence[str] = ()) -> tuple[Pin, ...]:
        assert self.result.build is not None
        return self.result.build.requirements

    def recorded_files(self) -> dict[str, str]:
        assert self.result.build is not None
        return self.result.build.added_files

    def for_tests(self, declared: Declared) -> tuple[Pin, ...]:
        return self.result.tests.requirements if self.result.tests else super().for_tests(declared)


def find_source(original: Manifest, folder: Path) -> Path:
    """The source that the manifest in `folder` names, or else the project in the current folder."""
    recorded = folder / original.source.path if original.source else Path()
    packages = {".", *(str(target.settings.get("package", ".")) for target in original.targets)}
    for place in (recorded, Path()):
        if place.is_file() or any(has_project(place / package) for package in packages):
            return place
    message = f"the manifest's source is not at {os.path.abspath(recorded)}"
    raise UsageError(message, "name its folder or sdist with --project")


def rebuild(request: Request, original: Manifest, output: Path) -> Manifest:
    """Builds the manifest's wheels into `output`, with its pins, settings and variables."""
    results = [
        target for target in original.targets if target.wheel and target.build and not target.shares
    ]
    if not results:
        raise UsageError(
            "the manifest records no wheel", "name the manifest of a run that made one"
        )
    pins = {
        name: tuple(parse_pin(pin, "the manifest") for pin in each)
        for name, each in original.toolchain.items()
    }
    settings = replace(
        request.settings, no_cache=True, locked=False, sdist=False, output_dir=str(output)
    )
    project = read_project(request.project.source, str(results[0].settings.get("package", ".")))
    targets = [
        recorded_target(result, request.config.resolve((result.id,), (result.variant,)))
        for result in results
    ]
    machine = Machine(settings, request.cache, pins, targets, project.source.home)
    downloads = Replay(upstream_for(settings, request.cache), original.downloads)
    environ = dict(os.environ, SOURCE_DATE_EPOCH=str(original.source_date_epoch))
    for result, target in zip(results, targets, strict=True):
        restore_variables(environ, result, target.settings)
    left_out = _original_output(request, original)
    with Run(
        machine, project, settings, downloads=downloads, environ=environ, left_out=left_out
    ) as run:
        jobs = [
            Job(run, _Recorded(run.python, project, target, None, result), output)
            for result, target in zip(results, targets, strict=True)
        ]
        matrix = Matrix(run, project, jobs)
        for change in _changed_inputs(original, matrix.manifest):
            events.warn(change)
        return matrix.run()


def _original_output(request: Request, original: Manifest) -> list[Path]:
    """The first build did not see its own output folder, so this one must not."""
    inside = original.source.output if original.source else None
    return [request.project.source.root / inside] if inside else []


def recorded_target(result: TargetResult, current: Settings) -> Target:
    """With the settings that the manifest has, and today's indexes and credentials."""
    recorded = {
        name: value for name, value in result.settings.items() if name not in ("index", "index-for")
    }
    for name in ("action_env", "environment", "test-environment"):
        entries = recorded.get(name, [])
        if isinstance(entries, list):
            recorded[name] = [_restore_hidden(str(entry), current) for entry in entries]
    shown = current.show()
    for name, value in recorded.items():
        if MASK in str(value):
            recorded[name] = _restore_masked(name, value, shown.get(name))
    settings = read_table(recorded, "the manifest").resolve()
    settings = replace(settings, no_test=True, index=current.index, index_for=current.index_for)
    if current.find_links:
        settings = replace(settings, find_links=current.find_links)
    return result.target_with(settings)


def _restore_masked(name: str, recorded: object, current: object) -> object:
    """Takes each text that held a credential from today's settings, if all else in it agrees."""
    originals: dict[str, str] = {}
    map_strings(lambda text: originals.setdefault(redact(text), text), current)
    restored = map_strings(lambda text: originals.get(text, text), recorded)
    if MASK in str(restored):
        events.warn(f"the manifest does not hold the credential in {name}; set {name} again")
    return restored


def _restore_hidden(entry: str, current: Settings) -> str:
    """What the manifest hides must be given again: in the settings, a flag or a variable."""
    name, _, recorded = entry.partition("=")
    if not recorded.startswith(HIDDEN):
        return entry
    entries = (each.partition("=") for each in current.action_env)
    flagged = ((key, value) for key, _, value in entries)
    given = (*current.environment, *current.test_environment, *flagged, *os.environ.items())
    for key, value in given:
        if key == name and secret_hash(name, value) == recorded:
            register(value)
            return f"{name}={value}"
    events.warn(f"{name} is not what it was; the manifest does not hold its value")
    return f"{name}="


def restore_variables(environ: dict[str, str], result: TargetResult, settings: Settings) -> None:
    for name in (*settings.environment_pass, *settings.action_env):
        recorded = result.variables.get(name)
        if recorded and recorded.startswith(HIDDEN):
            register(environ.get(name, ""))
        if recorded is None:
            environ.pop(name, None)
        elif not recorded.startswith(HIDDEN):
            environ[name] = recorded
        elif secret_hash(name, environ.get(name, "")) != recorded:
            events.warn(f"{name} is not what it was; the manifest does not hold its value")


def _changed_inputs(old: Manifest, new: Manifest) -> Iterator[str]:
    if old.source and new.source and old.source.digest != new.source.digest:
        yield "the source differs from what the manifest records"
    if old.source and new.source and old.source.commit != new.source.commit:
        yield f"the manifest was made at commit {old.source.commit}, not {new.source.commit}"
    if (old.tfbuild, old.host) != (tfbuild.__version__, new.host):
        yield f"the manifest was made by tfbuild {old.tfbuild} on {old.host}"


def compare(
    original: Manifest, folder: Path, rebuilt: Manifest, output: Path, scratch: Path
) -> Iterator[Comparison]:
    """Names the files and sections that differ, where the original wheel is in `folder`."""
    before = {target.id: target for target in original.targets}
    for new in rebuilt.targets:
        old = before[new.id]
        kept = folder / str(old.wheel)
        if new.sha256 == old.sha256:
            found = []
        elif new.wheel is None:
            found = ["it did not build"]
        elif kept.is_file() and sha256_of(kept) == old.sha256:
            found = list(differences(kept, output / new.wheel, scratch))
            found = found or ["the zip's own fields differ"]
        else:
            found = [f"the hash differs; put the original {old.wheel} in {folder} to see where"]
        yield Comparison(new.id, str(old.wheel), not found, found)
