"""`tfbuild test`: testing wheels that were built earlier, or elsewhere."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

import tfbuild
from tfbuild.cache import Cache
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, TEST_MANIFEST, Manifest, TargetResult, read_manifest
from tfbuild.driver.matrix import side_by_side
from tfbuild.driver.outcome import Outcome, report_failure, result_of
from tfbuild.driver.request import Request, check_waivers, open_request
from tfbuild.driver.run import Run
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error, UsageError
from tfbuild.plan import Target, built_for
from tfbuild.platforms import (
    CPUS,
    GLIBCS,
    MUSL,
    PYTHONS,
    Platform,
    Python,
    host_arch,
    manylinux,
    musllinux,
)
from tfbuild.project.metadata import has_project
from tfbuild.resolve.requirements import Requirements
from tfbuild.settings.config import Config
from tfbuild.settings.load import load_config
from tfbuild.settings.readers import Flag
from tfbuild.steps.action import WHEEL, RunTests
from tfbuild.toolchain.system_symbols import covering_glibc
from tfbuild.toolchain.toolchain import check_buildable
from tfbuild.util import events
from tfbuild.util.digests import sha256_of
from tfbuild.wheels.pythons import serves
from tfbuild.wheels.verify import strictest_platform
from tfbuild.wheels.wheel import parse_name


def open_for_wheels(
    command: str, wheels: Sequence[Path], source: Path | None, flags: list[Flag], cache: Cache
) -> tuple[Run, dict[Job, Path]]:
    """A job for each wheel on each Python that it is to be tested with."""
    request = _request_for(command, wheels, source, flags, cache)
    if request:
        config = request.config
    else:
        config = load_config(cache.run_folder, {}, command, flags, os.environ)
    settings = config.resolve()
    check_waivers(settings)
    pairs = [(path, target) for path in wheels for target in targets_of(path, config, host_arch())]
    targets = [target for _, target in pairs]
    if request:
        run = request.start(targets)
    else:
        run = Run(Machine(settings, cache, targets=targets), None, settings)
    jobs = {}
    for path, target in pairs:
        if request:
            requirements = request.requirements(run, target)
        else:
            requirements = Requirements(run.python, None, target, None)
        output = run.output if command == "test" else None
        jobs[Job(run, requirements, output, f"{path.stem}-{target.python.abi}")] = path
    return run, jobs


def _request_for(
    command: str, wheels: Sequence[Path], source: Path | None, flags: list[Flag], cache: Cache
) -> Request | None:
    """The project in the current folder lends its settings only to wheels of its own."""
    if source:
        return open_request(source, command, flags, cache)
    if not has_project(Path()):
        return None
    request = open_request(Path(), command, flags, cache)
    if all(request.project.name in parse_name(wheel.name).distribution for wheel in wheels):
        return request
    events.note(f"not using the settings of {request.project.name}; `--project .` would")
    return None


def targets_of(wheel: Path, config: Config, host: str) -> list[Target]:
    """Where a wheel is to be tested, going by its name and the manifest beside it."""
    name = parse_name(wheel.name)
    platform = _platform_of(wheel, config.resolve().glibc)
    recorded = _recorded_results(wheel)
    pythons = _pythons_for(wheel, config.resolve().py or [each.python for each in recorded])
    if recorded:
        targets = [recorded[0].target_for(config, python, platform) for python in pythons]
    else:
        label = f"{name.distribution}-{name.version.partition('+')[2]}"
        targets = [built_for(config, python, platform, label) for python in pythons]
    for target in targets:
        check_buildable(target, host)
    return targets


def _platform_of(wheel: Path, wanted_glibc: str) -> Platform:
    tagged = strictest_platform(parse_name(wheel.name))
    if tagged and tagged.arch in CPUS and tagged.tag in musllinux(tagged.arch).installable_tags:
        return musllinux(tagged.arch)
    # A wheel that got the older tag is tested where it was built for, as its locks are for that.
    if tagged and wheel.stem.endswith(f"-{manylinux(tagged.arch, wanted_glibc).with_older_tag}"):
        return manylinux(tagged.arch, wanted_glibc)
    if (
        tagged
        and not tagged.is_musl
        and tagged.arch in CPUS
        and (glibc := covering_glibc(tagged.libc.version))
    ):
        return manylinux(tagged.arch, glibc)
    hint = f"it must be for {' or '.join(CPUS)}, and up to glibc {GLIBCS[-1]} or musl {MUSL}"
    raise UsageError(f"{wheel.name} cannot be tested here", hint)


def _recorded_results(wheel: Path) -> list[TargetResult]:
    path = wheel.parent / FOLDER / "manifest.json"
    if not path.is_file():
        return []
    return [target for target in read_manifest(path).targets if target.wheel == wheel.name]


def _pythons_for(wheel: Path, wanted: Sequence[str]) -> list[Python]:
    """The wanted ones that the wheel serves. Failing that, its oldest; with none wanted, all."""
    fitting = [python for python in map(Python, PYTHONS) if serves(wheel.name, python)]
    if not fitting:
        raise UsageError(
            f"{wheel.name} is for no Python that tfbuild knows", f"it knows {', '.join(PYTHONS)}"
        )
    if not wanted:
        return fitting
    return [python for python in fitting if python.name in wanted] or fitting[:1]


def test_wheels(run: Run, jobs: dict[Job, Path]) -> Manifest:
    """Tests each job's wheel, and writes the test manifest."""
    project = next(iter(jobs)).requirements.project
    manifest = Manifest(
        tfbuild=tfbuild.__version__,
        project=project.name if project else "",
        host=run.machine.host,
        targets=[result_of(job, None) for job in jobs],
    )
    manifest.write(run.output, TEST_MANIFEST)
    manifest.targets = side_by_side(
        run, list(jobs), lambda job: result_of(job, _retest(job, jobs[job]))
    )
    manifest.executor = run.machine.executor_name
    manifest.write(run.output, TEST_MANIFEST)
    return manifest


def _retest(job: Job, path: Path) -> Outcome:
    outcome = Outcome()
    start = time.time()
    try:
        job.start_log()
        outcome.wheel = path.name
        outcome.sha256 = sha256_of(path)
        outcome.take_tests(job.complete(RunTests(), {WHEEL: path}, reuses=False))
    except (Error, OSError) as error:
        outcome.failure = report_failure(job, error, str(path.resolve()))
    outcome.seconds = time.time() - start
    return outcome
