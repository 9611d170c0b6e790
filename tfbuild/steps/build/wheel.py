"""The three stages that share a workspace: build, repair and verify."""

import importlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from tfbuild.archives import open_zip
from tfbuild.backend import variables
from tfbuild.backend.adjustments import BuildAgain
from tfbuild.driver.abi3 import older_python
from tfbuild.driver.job import Job
from tfbuild.driver.lock.backend_answers import Answers
from tfbuild.driver.manifest import BuildRecord
from tfbuild.driver.outcome import Built, WheelFailed
from tfbuild.engines import cached, objects
from tfbuild.errors import Error
from tfbuild.locks.inputs import declared_in
from tfbuild.parts.rust.cargo_pins import CargoPins
from tfbuild.steps.build.compile_failures import build, compile_failures
from tfbuild.steps.build.cpu_level import check_cpu_level
from tfbuild.steps.build.lost_modules import check_modules
from tfbuild.steps.build.packages import source_folders, source_tree, wheel_tree
from tfbuild.steps.build.verify import check_wheel
from tfbuild.steps.build.version import check_version
from tfbuild.steps.build.wrappers import check_wrappers
from tfbuild.steps.build_space import BuildSpace, in_build_space
from tfbuild.steps.repair import suppliers
from tfbuild.steps.repair.repair import Repaired, repair
from tfbuild.steps.repair.symbols import SAVED, SYMBOLS
from tfbuild.steps.workspace import compilers
from tfbuild.util.digests import sha256_of
from tfbuild.wheels.findings import Finding, require_clean, waived
from tfbuild.wheels.wheel import Wheel, parse_name, read_metadata

_SLOW_IMPORTS = ("elftools.elf.elffile", "installer.destinations", "tfbuild.steps.test.run")


def make_wheel(job: Job, inputs: cached.Inputs) -> Built:
    """Makes the target's wheel, and caches it under these inputs."""
    _prepare(job)
    return in_build_space(job.run, job.requirements, job.log, partial(_make_wheel, job, inputs))


def _make_wheel(job: Job, inputs: cached.Inputs, space: BuildSpace) -> Built:
    with objects.shared_remotely(job.run, job.target, "build"):
        with job.stage("build"), ThreadPoolExecutor(1) as meanwhile:
            meanwhile.map(importlib.import_module, _SLOW_IMPORTS)  # while this thread only waits
            raw = build(space)
        _require_oldest_headers(space, raw)
        answers = Answers(space.dynamic, declared_in(read_metadata(raw), job.target))
        with job.stage("repair"):
            repaired = repair(job, space, raw)
        with job.stage("verify"):
            record = _verify(job, space, repaired, parse_name(raw.name).version)
        made = {repaired.path.name: repaired.path}
        if job.target.settings.debug_symbols:
            made[SYMBOLS] = space.writable(SAVED)
        return cached.keep_wheel(job, inputs, made, record, answers, space.warnings)


def _require_oldest_headers(space: BuildSpace, wheel: Path) -> None:
    """A newer Python's macros can be wrong on an older one, even within the stable ABI."""
    is_abi3 = any(tag.abi == "abi3" for tag in parse_name(wheel.name).tags)
    if not is_abi3 or space.adjustments.headers or "python-headers" not in compilers.trace(space):
        return
    if older := older_python(wheel, space.target.python):
        reason = f"with the headers of Python {older.name}, the oldest that its abi3 tag allows"
        raise BuildAgain(replace(space.adjustments, headers=older.name), reason)


def _prepare(job: Job) -> None:
    job.run.snapshot(job.target).freeze()
    job.machine.executor.prepare(job.toolchain.build_root)
    for part in job.toolchain.parts:
        if part.check:
            part.check(job.machine.store.folder_of)


def _check_against_build(
    job: Job, space: BuildSpace, wheel: Wheel, trace: set[str], version: str
) -> Iterator[Finding]:
    """`version` is the backend's own, before any nightly's."""
    project, snapshot = job.run.project, job.run.snapshot(job.target)
    yield from compile_failures(space, wheel.modules.keys())
    yield from check_cpu_level(space, trace, wheel.modules.keys())
    yield from check_wrappers(wheel, space.project)
    source = source_tree(snapshot)
    given = " ".join(variables.exports(job.target.settings, job.run.environ, build=True))
    yield from check_version(project, snapshot, source, version, given)
    with open_zip(wheel.path) as archive:
        shipped = wheel_tree(archive)
        folders = source_folders(source, shipped, snapshot.folder_of(project.package))
        yield from check_modules(source, shipped, folders)


def _verify(job: Job, space: BuildSpace, repaired: Repaired, version: str) -> BuildRecord:
    settings, path = job.target.settings, repaired.path
    outside, gpus = sorted(repaired.left_outside), repaired.gpu_architectures
    wheel, findings = check_wheel(job.machine, settings, path, outside, gpus, repaired.suppliers)
    findings += waived(
        _check_against_build(job, space, wheel, repaired.trace, version), settings.waive
    )
    try:
        require_clean(repaired.findings + findings)
    except Error as error:
        raise WheelFailed(error, job.keep_for_debugging(path)) from None
    reused, compiled = compilers.cache_use(space)
    return BuildRecord(
        wheel=path.name,
        sha256=sha256_of(path),
        size=path.stat().st_size,
        requirements=space.pins,
        findings=repaired.findings + findings,
        bundled=repaired.bundled,
        cpu_levels=sorted(
            word for word in repaired.trace if word.startswith(("-march=", "-mcpu="))
        ),
        gpu_architectures=sorted(set().union(*wheel.gpu_code.values())),
        objects_reused=reused,
        objects_compiled=compiled,
        cargo_locks=CargoPins(job.requirements, job.run.snapshot(job.target)).pinned(),
        downloads=sorted(space.fetched()),
        warnings=list(dict.fromkeys(space.warnings)),
        headers=space.adjustments.headers,
        compiled_against=suppliers.compiled_against(repaired.suppliers[0]),
    )
