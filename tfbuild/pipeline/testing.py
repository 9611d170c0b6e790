"""The test stage: the wheel, installed in the bare root."""

import csv
import shutil
from collections.abc import Iterator
from configparser import Error as ConfigError
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tfbuild.backend import environments
from tfbuild.backend.diagnosis import StepFailed
from tfbuild.backend.environments import INTERPRETER, Pin
from tfbuild.backend.workspace import Workspace
from tfbuild.errors import Error, UsageError
from tfbuild.executors.gpu import find_gpu
from tfbuild.pipeline import junit
from tfbuild.pipeline.check import require_clean
from tfbuild.pipeline.import_test import import_modules
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.manifest import FOLDER, Tests
from tfbuild.toolchain import paths
from tfbuild.toolchain.root import Root
from tfbuild.wheels.check_binaries import check_intact
from tfbuild.wheels.check_package import check_unaltered
from tfbuild.wheels.findings import waived
from tfbuild.wheels.wheel import Wheel

WORKING_FOLDER = "/tmp/test"
_INSIDE = Path(__file__).with_name("inside")
_JUNIT = "junit.xml"


def has_gpu(job: Job) -> bool:
    return bool(job.target.cuda) and not job.toolchain.emulated and find_gpu() is not None


def test(job: Job, wheel: Wheel, pins: tuple[Pin, ...]) -> Tests:
    """Leaves what it found in the job's result even when it fails."""
    gpu = (
        "none" if not (job.target.cuda or wheel.gpu_code) else "run" if has_gpu(job) else "not run"
    )
    tests = Tests("failed", "emulated" if job.toolchain.emulated else "native", gpu, pins)  # type: ignore[arg-type]
    job.result.tests = tests
    # No import would notice a module that cannot be recognised, or a byte that has changed.
    damage = (*check_intact(wheel), *check_unaltered(wheel))
    require_clean(waived(damage, job.target.settings.waive))
    with test_space(job, wheel, pins) as space:
        job.session.executor.prepare(space.root)
        with job.session.core():
            space.shell("before-test", job.target.settings.before_test)
            import_modules(space, wheel, tests, WORKING_FOLDER)
            _run_command(job, space, tests)
    tests.status = "flaky" if tests.attempts > 1 else "passed"
    return tests


@contextmanager
def test_space(job: Job, wheel: Wheel, pins: tuple[Pin, ...]) -> Iterator[Workspace]:
    session, target, settings = job.session, job.target, job.target.settings
    with session.cache.scratch() as folder:
        space = Workspace(session, target, _root(job, wheel), folder, job.log)
        space.gpu = has_gpu(job)
        space.places |= {
            "wheel": f"/opt/wheel/{wheel.path.name}",
            "junit": f"{paths.STEP}/{_JUNIT}",
        }
        space.mount(space.places["wheel"], wheel.path.resolve())
        space.export(
            {"TFBUILD_TARGET": target.id, "PYTEST_ADDOPTS": f"--junitxml={space.places['junit']}"}
        )
        (space.tmp / "test").mkdir()
        if session.has_project:
            space.add_project()
            _copy_test_sources(space)
        space.add_downloads(settings.test_download)
        _install(wheel, space)  # first, so that it writes through none of the venv's links
        environments.make_venv(space.venv, target.python, job.toolchain.target_python.path)
        space.add_requirements(pins, target.platform)
        yield space


def _root(job: Job, wheel: Wheel) -> Root:
    root = job.toolchain.test_root
    stubbed = not has_gpu(job) and any("libcuda.so.1" in elf.needed for elf in wheel.elves.values())
    if stubbed and job.toolchain.driver_stub:
        root = replace(root, layers=(*root.layers, job.toolchain.driver_stub))
    if stubbed or has_gpu(job):
        folders = filter(None, (root.env.get("LD_LIBRARY_PATH"), paths.DRIVER))
        root = root.plus({}, {"LD_LIBRARY_PATH": ":".join(folders)})
    return root


def _copy_test_sources(space: Workspace) -> None:
    snapshot = space.session.snapshot(space.target)
    for pattern in space.target.settings.test_sources:
        if not (names := snapshot.matching([pattern])):
            raise UsageError(f"test-sources: the project has no {pattern}", "correct the path")
        snapshot.copy_from_project(space.tmp / "test", names)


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
    (site / "tfbuild.pth").write_text(
        f"import _tfbuild_wheel_first as hook; hook.install({names!a})\n"
    )


def _run_command(job: Job, space: Workspace, tests: Tests) -> None:
    settings, reports = job.target.settings, []
    try:
        while settings.test_command:
            tests.attempts += 1
            try:
                return space.shell("the test command", settings.test_command, WORKING_FOLDER)
            except StepFailed:
                if tests.attempts >= settings.test_attempts:
                    raise
            finally:
                reports.append(junit.take(space.step / _JUNIT))
    finally:
        if cases := junit.after_retries(reports):
            junit.write(job.junit, {job.target.id: cases})
            job.result.junit = f"{FOLDER}/junit/{job.junit.name}"
            tests.cases = junit.counts(cases)
    return None
