"""The result cache: wheels and passed tests, keyed on the content of all that can change them."""

import shutil
from pathlib import Path
from typing import TypeVar

import msgspec

from tfbuild.backend import kept_warnings, variables
from tfbuild.driver.job import Job
from tfbuild.driver.lock.backend_answers import Answers
from tfbuild.driver.manifest import BuildRecord, TestRecord
from tfbuild.driver.outcome import Built
from tfbuild.engines import objects
from tfbuild.files import replacing, write_atomically, writing_to
from tfbuild.locks.pin import Pin, pins_key
from tfbuild.parts.cuda import step
from tfbuild.parts.rust.cargo_pins import CargoPins
from tfbuild.settings.model import Topic
from tfbuild.steps import before_all
from tfbuild.util import events
from tfbuild.util.digests import digest, sha256_of
from tfbuild.util.own_code import own_code
from tfbuild.util.serialize import to_json

T = TypeVar("T")
Inputs = dict[str, str]  # a digest of each, by name
_RECORD, _LOG, _JUNIT = "record.json", "log", "junit.xml"


class _KeptWheel(msgspec.Struct):
    build: BuildRecord
    answers: Answers  # only the build could tell them, so they are in no key


def _common_inputs(job: Job, topics: tuple[Topic, ...], *, build: bool) -> dict[str, object]:
    run, target = job.run, job.target
    passed = variables.passed_in(target.settings, run.environ, build=build)
    snapshot = run.snapshot(target)
    settings = target.settings.show(*topics)
    return {
        "tfbuild's version": own_code(),
        "the target": (target.id, target.mark, target.settings.package),
        "the source": (snapshot.digest, snapshot.subfolder),
        "the git state": snapshot.git_state,
        "the downloads": run.downloads.key,
        "the order of edits": snapshot.edits,
        **{f"the setting {name}": value for name, value in settings.items()},
        "the setting environment": target.settings.environment,
        **{f"the variable {name}": value for name, value in passed.items()},
    }


def build_inputs(job: Job, pins: tuple[Pin, ...]) -> Inputs:
    """All that can change the wheel."""
    run, settings = job.run, job.target.settings
    inputs = _common_inputs(job, ("build", "check"), build=True) | {
        "the toolchain": [root.key for root in job.toolchain.build_roots],
        "the build requirements": pins_key(pins),
        "before-all's requirements": job.target.needs.before_all_pins.strip(),
        "the crates": CargoPins(job.requirements, run.snapshot(job.target)).pinned(),
        "the lock settings": settings.show("lock"),
        "the supplying wheels": _supplying_wheels(job) if settings.supplied_by else None,
        "SOURCE_DATE_EPOCH": run.source_date_epoch,
    }
    return {name: digest(value) for name, value in inputs.items()}


def _supplying_wheels(job: Job) -> object:
    """All that decides the versions of the `supplied-by` wheels, whose layout the rpath follows."""
    if pins := job.requirements.locked("requirements"):
        return pins
    sources = job.requirements.sources("requirements")
    return job.target.settings.show("test"), sources.state(job.machine.network)


def _read_record(job: Job, kind: str, key: str, shape: type[T]) -> tuple[Path, T] | None:
    results = job.run.result_cache(job.target)
    folder = results.find(kind, key)
    if folder is None:
        return None
    try:
        return folder, msgspec.json.decode((folder / _RECORD).read_bytes(), type=shape)
    except (OSError, ValueError, msgspec.DecodeError):
        events.warn(f"cache entry {kind}/{key} is damaged; making it again")
        results.forget(kind, key)
        return None


def _wheel_keys(job: Job, inputs: Inputs) -> tuple[str, str]:
    """One for any project with these inputs, and one for this project alone."""
    return digest(inputs), digest(inputs, job.run.project_id(job.target))


def find_wheel(job: Job, inputs: Inputs) -> Built | None:
    """The cached wheel for these inputs. Its log is added to the job's."""
    for key in _wheel_keys(job, inputs):
        found = _read_record(job, "wheels", key, _KeptWheel)
        if found is None:
            continue
        folder, kept = found
        wheel = folder / kept.build.wheel
        pins = job.requirements.for_build(kept.answers.dynamic)
        if wheel.parent != folder or not wheel.is_file() or sha256_of(wheel) != kept.build.sha256:
            events.warn(f"the cached {wheel.name} is damaged; building it again")
        elif pins_key(pins) == pins_key(kept.build.requirements):
            _append(folder / _LOG, job.log)
            kept_warnings.repeat(folder)
            return Built(wheel, msgspec.structs.replace(kept.build, reused=True), kept.answers)
        job.run.result_cache(job.target).forget("wheels", key)
    return None


def keep_wheel(
    job: Job,
    inputs: Inputs,
    made: dict[str, Path],
    record: BuildRecord,
    answers: Answers,
    warnings: list[str],
) -> Built:
    """Moves the wheel and its symbols into the cache, under these names."""

    def make(folder: Path) -> None:
        for name, path in made.items():
            path.rename(folder / name)
        shutil.copyfile(job.log, folder / _LOG)
        (folder / _RECORD).write_bytes(to_json(_KeptWheel(record, answers)))
        kept_warnings.write(folder, warnings)

    shared, own = _wheel_keys(job, inputs)
    # Objects and before-all's prefix may be another build's work, which only this project trusts.
    is_all_its_own = (
        objects.is_only_writer(job.run, job.target) and not job.target.settings.before_all
    )
    folder = job.run.result_cache(job.target).get("wheels", shared if is_all_its_own else own, make)
    # Another run may have got there first.
    kept = msgspec.json.decode((folder / _RECORD).read_bytes(), type=_KeptWheel).build
    return Built(folder / kept.wheel, kept, answers)


def _append(source: Path, destination: Path, start: int = 0) -> None:
    with source.open("rb") as old, writing_to(destination), destination.open("ab") as new:
        old.seek(start)
        shutil.copyfileobj(old, new)


def test_inputs(job: Job, built: Built, pins: tuple[Pin, ...]) -> Inputs:
    """All that can change the tests' outcome."""
    optional = (*job.toolchain.on_demand.values(), *job.toolchain.driver_stubs.values())
    on_demand = sorted({layer.key for layer in optional})
    inputs = _common_inputs(job, ("test",), build=False) | {
        "the wheel": (built.record.sha256, built.record.compiled_against, bool(built.shares)),
        "the test root": [job.toolchain.test_root.key, *on_demand],
        "the test requirements": pins_key(pins),
        "the toolchain": job.toolchain.build_root.key if any(pin.source for pin in pins) else None,
        "before-all": before_all.key(job.run, job.requirements)
        if job.target.shares_before_all and job.target.has_tests
        else None,
        "the setting waive": job.target.settings.waive,
        "the GPU": step.gpu_for(job),
    }
    return {name: digest(value) for name, value in inputs.items()}


def find_tests(job: Job, inputs: Inputs) -> TestRecord | None:
    """The cached pass for these inputs. Its log and JUnit file become the job's."""
    found = _read_record(job, "tests", digest(inputs), TestRecord)
    if found is None:
        return None
    folder, tests = found
    _append(folder / _LOG, job.log)
    kept_warnings.repeat(folder)
    if (folder / _JUNIT).exists():
        with replacing(job.junit) as temporary:
            shutil.copyfile(folder / _JUNIT, temporary)
    return msgspec.structs.replace(tests, reused=True)


def keep_tests(
    job: Job, inputs: Inputs, tests: TestRecord, warnings: list[str], log_start: int
) -> None:
    """Caches a pass, with the log from `log_start` on."""
    checks = {finding.check for finding in tests.findings}
    if step.CHECK in checks:
        return  # the driver may start next time
    if job.machine.network.offline and checks & {"oldest-python", "oldest-dependency"}:
        return  # they can be tried with the network

    def make(folder: Path) -> None:
        _append(job.log, folder / _LOG, log_start)
        (folder / _RECORD).write_bytes(to_json(tests))
        kept_warnings.write(folder, warnings)
        if job.junit.exists():
            shutil.copyfile(job.junit, folder / _JUNIT)

    job.run.result_cache(job.target).get("tests", digest(inputs), make)


def explain_miss(job: Job, what: str, inputs: Inputs) -> None:
    """Compares with the last time that this project's target needed the same work."""
    if job.run.result_cache(job.target).cache is not job.machine.cache:
        events.emit("detail", job.target.id, f"must {what}: --no-cache or --allow-network is set")
        return
    note = (
        job.machine.cache.root / "last-inputs" / digest(job.run.project.name, job.target.id, what)
    )
    try:
        last = msgspec.json.decode(note.read_bytes(), type=Inputs)
        changed = sorted({name for name, _ in inputs.items() ^ last.items()})
        reason = (
            f"{', '.join(changed)} changed" if changed else "the last attempt left nothing to reuse"
        )
    except (OSError, ValueError, msgspec.DecodeError):
        reason = "this is the first time"
    events.emit("detail", job.target.id, f"must {what}: {reason}")
    write_atomically(note, msgspec.json.encode(inputs))
