"""The result cache: wheels and passed tests, keyed on the content of all that can change them."""

import shutil
from functools import cache
from pathlib import Path

import msgspec

import tfbuild
from tfbuild import events
from tfbuild.backend import variables
from tfbuild.backend.environments import Pin, pins_key
from tfbuild.executors.gpu import find_gpu
from tfbuild.files import digest, sha256_of, walk, write_atomically
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.manifest import FOLDER, Build, Tests

Inputs = dict[str, str]  # a digest of each, by name
_RECORD, _LOG, _JUNIT = "record.json", "log", "junit.xml"


@cache
def _own_code() -> str:
    package = Path(tfbuild.__file__).parent
    names = walk(package, lambda name: name.endswith(("__pycache__", "pins.toml")))
    return digest(tfbuild.__version__, [(package / name).read_bytes() for name in names])


def _common_inputs(job: Job, topics: tuple[str, ...], *, build: bool) -> dict[str, object]:
    session, target = job.session, job.target
    passed = variables.passed_in(target.settings, session.environ, build=build)
    settings = target.settings.show(*topics)  # type: ignore[arg-type]
    return {
        "tfbuild's version": _own_code(),
        "the target": (target.id, target.mark, target.settings.package),
        "the git state": session.snapshot(target).git_state,
        **{f"the setting {name}": value for name, value in settings.items()},
        "the setting environment": target.settings.environment,
        **{f"the variable {name}": value for name, value in passed.items()},
    }


def build_inputs(job: Job, pins: tuple[Pin, ...]) -> Inputs:
    session, settings = job.session, job.target.settings
    roots = [
        job.toolchain.build_root,
        *([job.toolchain.before_all_root] if settings.before_all else []),
    ]
    inputs = _common_inputs(job, ("build", "check"), build=True) | {
        "the source": session.snapshot(job.target).digest_without_settings(),
        "the toolchain": [root.key for root in roots],
        "the build requirements": pins_key(pins),
        "the lock settings": settings.show("lock"),
        "the supplying wheels": settings.supplied_by and job.requirements.locked("requirements"),
        "SOURCE_DATE_EPOCH": session.source_date_epoch,
    }
    return {name: digest(value) for name, value in inputs.items()}


def _with_settings_files(job: Job, inputs: Inputs) -> Inputs:
    return inputs | {"the settings files": job.session.snapshot(job.target).digest}


def find_wheel(job: Job, inputs: Inputs) -> tuple[Path, Build] | None:
    results = job.session.results(job.target)
    for key in (digest(inputs), digest(_with_settings_files(job, inputs))):
        if folder := results.find("wheels", key):
            record = msgspec.json.decode((folder / _RECORD).read_bytes(), type=Build)
            if sha256_of(folder / record.wheel) == record.sha256:
                shutil.copyfile(folder / _LOG, job.log)
                return folder / record.wheel, msgspec.structs.replace(record, reused=True)
            events.warn(f"the cached {record.wheel} is damaged; building it again")
            results.forget("wheels", key)
    return None


def keep_wheel(
    job: Job, inputs: Inputs, wheel: Path, record: Build, *, saw_settings: bool
) -> tuple[Path, Build]:
    """`saw_settings`: the wheel may depend on the very text of the settings files."""

    def make(folder: Path) -> None:
        wheel.rename(folder / wheel.name)
        shutil.copyfile(job.log, folder / _LOG)
        (folder / _RECORD).write_bytes(msgspec.json.encode(record))

    key = digest(_with_settings_files(job, inputs) if saw_settings else inputs)
    folder = job.session.results(job.target).get("wheels", key, make)
    # Another run may have got there first.
    kept = msgspec.json.decode((folder / _RECORD).read_bytes(), type=Build)
    return folder / kept.wheel, kept


def test_inputs(job: Job, sha256: str, pins: tuple[Pin, ...]) -> Inputs:
    inputs = _common_inputs(job, ("test",), build=False) | {
        "the wheel": sha256,
        "the source": job.session.snapshot(job.target).digest,
        "the test root": job.toolchain.test_root.key,
        "the test requirements": pins_key(pins),
        "the setting waive": job.target.settings.waive,
        "the GPU": job.target.cuda and find_gpu(),
    }
    return {name: digest(value) for name, value in inputs.items()}


def find_tests(job: Job, inputs: Inputs) -> Tests | None:
    folder = job.session.results(job.target).find("tests", digest(inputs))
    if folder is None:
        return None
    with job.log.open("ab") as log:
        log.write((folder / _LOG).read_bytes())
    if (folder / _JUNIT).exists():
        write_atomically(job.junit, (folder / _JUNIT).read_bytes())
        job.result.junit = f"{FOLDER}/junit/{job.junit.name}"
    return msgspec.structs.replace(
        msgspec.json.decode((folder / _RECORD).read_bytes(), type=Tests), reused=True
    )


def keep_tests(job: Job, inputs: Inputs, tests: Tests, log_start: int) -> None:
    def make(folder: Path) -> None:
        (folder / _LOG).write_bytes(job.log.read_bytes()[log_start:])
        (folder / _RECORD).write_bytes(msgspec.json.encode(tests))
        if job.junit.exists():
            shutil.copyfile(job.junit, folder / _JUNIT)

    job.session.results(job.target).get("tests", digest(inputs), make)


def explain_miss(job: Job, what: str, inputs: Inputs) -> None:
    """Compares with the last time that this project's target needed the same work."""
    if job.session.results(job.target) is not job.session.cache:
        events.emit("detail", job.target.id, f"must {what}: --no-cache or --allow-network is set")
        return
    note = (
        job.session.cache.root
        / "last-inputs"
        / digest(job.session.project.name, job.target.id, what)
    )
    try:
        last = msgspec.json.decode(note.read_bytes(), type=Inputs)
        changed = sorted({name for name, _ in inputs.items() ^ last.items()})
        reason = (
            f"{', '.join(changed)} changed" if changed else "the last attempt left nothing to reuse"
        )
    except (OSError, msgspec.DecodeError):
        reason = "this is the first time"
    events.emit("detail", job.target.id, f"must {what}: {reason}")
    write_atomically(note, msgspec.json.encode(inputs))
