"""A target's stages in order, each skipped when the cache has its result."""

import importlib
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tfbuild import events
from tfbuild.digests import sha256_of
from tfbuild.errors import Error
from tfbuild.files import replacing
from tfbuild.locks.inputs import declared_in
from tfbuild.pipeline import results
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.manifest import FOLDER, Build, Tests
from tfbuild.wheels.findings import waived
from tfbuild.wheels.wheel import read_metadata, read_wheel


def obtain_wheel(job: Job) -> Path:
    """The target's verified wheel, in the cache."""
    pins = job.requirements.for_build()
    inputs = results.build_inputs(job, pins)
    found = results.find_wheel(job, inputs)
    if found:
        events.note("unchanged; reusing its wheel", job.target.id)
    else:
        results.explain_miss(job, "build", inputs)
    path, job.result.build = found or _make_wheel(job, inputs)
    return path


def _make_wheel(job: Job, inputs: results.Inputs) -> tuple[Path, Build]:
    # An unchanged run does not pay for these imports.
    from tfbuild.backend import compilers
    from tfbuild.backend.building import build_space
    from tfbuild.pipeline.build import build, passed_over
    from tfbuild.pipeline.libraries import refuse_too_new

    session, target, cuda = job.session, job.target, job.toolchain.cuda
    session.snapshot(target).freeze()
    session.executor.prepare(job.toolchain.build_root)
    refuse_too_new(job)
    with build_space(session, target, job.requirements.for_build(), job.log) as space:
        with job.stage("build"), ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(_load_later_stages)
            raw = build(job, space)
        from tfbuild.pipeline.check import check_wheel, require_clean
        from tfbuild.pipeline.repair import repair

        with job.stage("repair"):
            repaired = repair(job, space, raw)
        with job.stage("verify"):
            gpus = cuda.architectures if cuda else ()
            wheel, findings = check_wheel(
                session, target.settings, repaired.path, sorted(repaired.left_outside), gpus
            )
            findings += waived(passed_over(job, space, wheel.modules.keys()), target.settings.waive)
            try:
                require_clean(findings)
            except Error:
                keep_for_debugging(job, repaired.path)
                raise
        record = Build(
            repaired.path.name,
            sha256_of(repaired.path),
            repaired.path.stat().st_size,
            space.pins,
            repaired.findings + findings,
            repaired.bundled,
            sorted(word for word in repaired.trace if word.startswith(("-march=", "-mcpu="))),
            sorted(set().union(*wheel.gpu_code.values())),
            *compilers.cache_use(space),
        )
        return results.keep_wheel(job, inputs, repaired.path, record, space.dynamic)


def _load_later_stages() -> None:
    """Imports while the backend runs, when this process only waits."""
    for name in ("repair", "check", "testing"):
        importlib.import_module(f"tfbuild.pipeline.{name}")
    for name in ("elftools.elf.elffile", "installer.destinations", "installer.sources"):
        importlib.import_module(name)


def test_wheel(job: Job, path: Path, sha256: str) -> Tests:
    pins = job.requirements.for_tests(declared_in(read_metadata(path), job.target))
    inputs = results.test_inputs(job, sha256, pins)
    job.result.tests = results.find_tests(job, inputs)
    if job.result.tests:
        events.note("unchanged; its tests passed before", job.target.id)
        return job.result.tests
    from tfbuild.pipeline.testing import test

    results.explain_miss(job, "test", inputs)
    log_start = job.log.stat().st_size
    with job.stage("test"), job.session.cache.scratch() as scratch:
        try:
            tests = test(job, read_wheel(path, scratch), pins)
        except Error:
            keep_for_debugging(job, path)
            raise
    if tests.status == "passed":
        results.keep_tests(job, inputs, tests, log_start)
    return tests


def keep_for_debugging(job: Job, wheel: Path) -> None:
    job.kept_wheel = f"{FOLDER}/failed/{wheel.name}"
    with replacing(job.session.output / job.kept_wheel) as temporary:
        shutil.copyfile(wheel, temporary)
