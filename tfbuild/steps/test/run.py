"""The test stage: the wheel, installed in the bare root."""

import csv
import os
import re
import shutil
from collections.abc import Iterator, Set
from configparser import Error as ConfigError
from contextlib import contextmanager
from pathlib import Path

from tfbuild.driver import failed_steps
from tfbuild.driver.checks import preflight
from tfbuild.driver.failed_steps import keeping_failure
from tfbuild.driver.job import Job
from tfbuild.driver.manifest import TestRecord
from tfbuild.driver.outcome import Tested
from tfbuild.errors import Error
from tfbuild.locks.hooks_lock import test_command_installs
from tfbuild.locks.pin import Pin
from tfbuild.parts.cuda.step import driver_problem, gpu_for
from tfbuild.steps import before_all
from tfbuild.steps.repair import suppliers
from tfbuild.steps.test import junit
from tfbuild.steps.test.imports import import_test
from tfbuild.steps.test.space import libraries_missed, root_for
from tfbuild.steps.workspace import system_folders
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain import paths
from tfbuild.toolchain.paths import INTERPRETER
from tfbuild.util import events
from tfbuild.wheels import sbom
from tfbuild.wheels.check_binaries import check_intact
from tfbuild.wheels.check_package import check_unaltered
from tfbuild.wheels.findings import require_clean, waived, warn_about
from tfbuild.wheels.wheel import Wheel, read_wheel

WORKING_FOLDER = "/tmp/test"
_INSIDE = Path(__file__).with_name("inside")
_JUNIT = "junit.xml"
_COPY_MATCHES = 'IFS=; shopt -s globstar; cp -a --parents --remove-destination -- $1 "$2"'


def test(job: Job, path: Path, pins: tuple[Pin, ...]) -> Tested:
    """Imports the wheel's modules and runs the test command. A failure is returned, not raised."""
    libraries: set[str] = set()
    while True:
        log_start = job.log.stat().st_size
        tested = _attempt(job, path, pins, libraries)
        missed = libraries_missed(job, log_start) - libraries if tested.error else set()
        if not missed:
            return tested
        events.note(f"testing again with {', '.join(sorted(missed))}", job.target.id)
        libraries |= missed
        job.stages.pop()
        job.junit.unlink(missing_ok=True)
        os.truncate(job.log, log_start)
        failed_steps.forget(job.run, job.target)


def _attempt(job: Job, path: Path, pins: tuple[Pin, ...], libraries: Set[str]) -> Tested:
    record = None
    try:
        with job.stage("test"), job.machine.cache.scratch() as scratch:
            wheel = read_wheel(path, scratch)
            record = _new_record(job, wheel, pins)
            warnings = _run_tests(job, wheel, record, libraries)
    except Error as error:
        if record:  # another version of a supplier is a likely cause
            warn_about(
                (each for each in record.findings if each.check == suppliers.CHECK), job.target.id
            )
        return Tested(record, error)
    record.status = "flaky" if record.attempts > 1 else "passed"
    warn_about(record.findings, job.target.id)
    return Tested(record, warnings=warnings)


def _new_record(job: Job, wheel: Wheel, pins: tuple[Pin, ...]) -> TestRecord:
    record = TestRecord(
        "failed", "emulated" if job.toolchain.is_emulated else "native", "none", pins
    )
    if job.toolchain.gpu_architectures or wheel.gpu_code:
        record.gpu = "not run"
    built_against = sbom.built_against(wheel.metadata_files.get(sbom.FILE_NAME))
    record.findings += waived(
        suppliers.check_tested(built_against, pins), job.target.settings.waive
    )
    return record


def _run_tests(job: Job, wheel: Wheel, record: TestRecord, libraries: Set[str]) -> list[str]:
    """Returns the warnings of the hooks."""
    # No import would notice a module that cannot be recognised, or a byte that has changed.
    damage = (*check_intact(wheel), *check_unaltered(wheel))
    require_clean(waived(damage, job.target.settings.waive))
    with test_space(job, wheel, record.requirements, libraries) as space:
        job.machine.executor.prepare(space.root)
        with job.machine.core():
            space.hook("before-test", job.target.settings.before_test)
            import_test(space, wheel, record, WORKING_FOLDER)
            if job.target.settings.test_command:
                _try_gpu(job, space, record)
                _run_command(job, space, record)
        return space.warnings


def _try_gpu(job: Job, space: Workspace, record: TestRecord) -> None:
    if gpu := gpu_for(job):
        if problem := driver_problem(space, gpu):
            record.findings += waived([problem], job.target.settings.waive)
        else:
            record.gpu = "run"


@contextmanager
def test_space(
    job: Job, wheel: Wheel | None, pins: tuple[Pin, ...], libraries: Set[str] = frozenset()
) -> Iterator[Workspace]:
    """A workspace in the test root, with these pins and any wheel installed."""
    run, target, settings = job.run, job.target, job.target.settings
    with run.machine.cache.scratch() as folder:
        root = root_for(job, wheel, libraries) if wheel else job.toolchain.test_root
        space = Workspace(run, target, root, folder, job.log)
        space.gpu, space.pins = bool(wheel and gpu_for(job)), pins
        space.places["junit"] = f"{paths.STEP}/{_JUNIT}"
        space.export(
            {"TFBUILD_TARGET": target.id, "PYTEST_ADDOPTS": f"--junitxml={space.places['junit']}"}
        )
        (space.tmp / "test").mkdir()
        if run.optional_project:
            _add_project(job, space)
        space.add_downloads(settings.test_download)
        if wheel:
            space.places["wheel"] = f"/opt/wheel/{wheel.path.name}"
            space.mount(space.places["wheel"], wheel.path.resolve())
            _install(wheel, space)  # first, so that it writes through none of the venv's links
        installs = bool(settings.before_test) or test_command_installs(target)
        space.make_venv(job.toolchain.target_python.path, for_hooks=installs)
        space.add_requirements(job.requirements.install("requirements", pins, target.platform))
        with keeping_failure(space):
            yield space
        space.release_project()


def uses_before_all(job: Job) -> bool:
    """Whether the tests get what before-all left."""
    return bool(job.run.optional_project and job.target.shares_before_all and job.target.has_tests)


def _add_project(job: Job, space: Workspace) -> None:
    if uses_before_all(job):
        kept = before_all.result(job.run, job.requirements, job.log)
        space.add_project(prepared=kept / "source")
        system_folders.restore_for_tests(space, kept)
    else:
        space.add_project()
    _copy_test_sources(job, space)


def run_test_command(space: Workspace) -> None:
    command = space.target.settings.test_command
    prelude = f"PATH=$PATH:{paths.STAND_INS}/bin; " if test_command_installs(space.target) else ""
    space.shell("the test command", command, WORKING_FOLDER, prelude=prelude)


def _copy_test_sources(job: Job, space: Workspace) -> None:
    for pattern in job.target.settings.test_sources:
        if uses_before_all(job):
            # It may have made or changed them, and its links may be followed only inside the root.
            argv = ("/bin/bash", "-c", _COPY_MATCHES, "-", pattern, WORKING_FOLDER)
            space.check_call("copying test-sources", argv)
        else:
            names = preflight.test_sources(job, pattern)
            job.run.snapshot(job.target).copy_from_project(space.tmp / "test", names)


def _install(wheel: Wheel, space: Workspace) -> None:
    import installer
    from installer.destinations import SchemeDictionaryDestination
    from installer.exceptions import InstallerError
    from installer.sources import WheelFile

    site = space.venv / space.target.python.site_packages
    site.mkdir(parents=True)
    folders = {"purelib": site, "platlib": site, "scripts": space.venv / "bin", "data": space.venv}
    folders["headers"] = space.venv / "include" / wheel.name.distribution
    scheme = {name: str(folder) for name, folder in folders.items()}
    try:
        with WheelFile.open(wheel.path) as source:
            installer.install(source, SchemeDictionaryDestination(scheme, INTERPRETER, "posix"), {})
    except (
        InstallerError,
        ValueError,
        KeyError,
        AssertionError,
        FileExistsError,
        ConfigError,
        csv.Error,
    ) as error:
        raise Error(
            f"{wheel.path.name} cannot be installed: {error}", "see `tfbuild verify`"
        ) from None
    names = sorted(wheel.top_level_names - {"test", "tests"})
    shutil.copyfile(_INSIDE / "wheel_first.py", site / "_tfbuild_wheel_first.py")
    shutil.copyfile(_INSIDE / "time_zones.py", site / "_tfbuild_time_zones.py")
    (site / "tfbuild.pth").write_text(
        f"import _tfbuild_time_zones, _tfbuild_wheel_first as hook; hook.install({names!a})\n"
    )


def _names_what_the_sdist_lacks(job: Job, failure: CommandFailed) -> bool:
    project = job.run.optional_project
    if project is None or not project.source.comes_from_sdist:
        return False
    named = re.findall(r"\{(?:project|package)\}/([\w./-]+)", job.target.settings.test_command)
    missing = (name for name in named if not (project.source.root / name).exists())
    return any(name in failure.log_excerpt for name in missing)


def _run_command(job: Job, space: Workspace, record: TestRecord) -> None:
    settings, reports = job.target.settings, []
    try:
        while True:
            record.attempts += 1
            try:
                run_test_command(space)
                return
            except CommandFailed as failure:
                if record.attempts >= settings.test_attempts:
                    if _names_what_the_sdist_lacks(job, failure):
                        failure.hint = preflight.SDIST_HINT
                    raise
            finally:
                reports.append(junit.take(space.step / _JUNIT))
    finally:
        if cases := junit.after_retries(reports):
            junit.write(job.junit, {job.target.id: cases})
            record.cases = junit.counts(cases)
