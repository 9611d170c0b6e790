"""Testing wheels that were built earlier, or elsewhere."""

import os
from collections.abc import Sequence
from pathlib import Path

import tfbuild
from tfbuild import events
from tfbuild.backend.session import Session
from tfbuild.cache import Cache
from tfbuild.digests import sha256_of
from tfbuild.errors import UsageError
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.inputs import declared_in
from tfbuild.locks.requirements import Requirements
from tfbuild.pipeline.check import covering_glibc
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.manifest import FOLDER, TEST_MANIFEST, Manifest, read_manifest
from tfbuild.pipeline.matrix import side_by_side
from tfbuild.pipeline.request import check_waivers, open_request
from tfbuild.pipeline.sharing import serves
from tfbuild.pipeline.testing import test
from tfbuild.plan import Target, make_target, split_variant
from tfbuild.platforms import CPUS, GLIBCS, PYTHONS, Platform, Python, host_arch
from tfbuild.settings.config import Config
from tfbuild.settings.load import load_config
from tfbuild.settings.readers import Flag
from tfbuild.toolchain.toolchain import check_buildable
from tfbuild.wheels.findings import announce
from tfbuild.wheels.verify import strictest_platform
from tfbuild.wheels.wheel import parse_name, read_metadata, read_wheel


def open_for_wheels(
    name: str, wheels: Sequence[Path], source: Path | None, flags: list[Flag], cache: Cache
) -> tuple[Session, LockFolder | None, list[tuple[Path, Target]]]:
    """The project in the current folder lends its settings only to wheels of its own."""
    is_project = any(map(os.path.isfile, ("pyproject.toml", "setup.py")))
    request = open_request(source or Path(), name, flags, cache) if source or is_project else None
    if (
        request
        and not source
        and not all(request.project.name in parse_name(each.name).distribution for each in wheels)
    ):
        events.note(f"not using the settings of {request.project.name}; `--project .` would")
        request = None
    config = (
        request.config if request else load_config(cache.run_folder, {}, name, flags, os.environ)
    )
    check_waivers(config.resolve())
    pairs = [
        (wheel, target) for wheel in wheels for target in targets_of(wheel, config, host_arch())
    ]
    if request:
        return request.session([target for _, target in pairs]), request.locks, pairs
    return Session(None, config.resolve(), cache), None, pairs


def targets_of(wheel: Path, config: Config, host: str) -> list[Target]:
    """Where a wheel is to be tested, going by its name and the manifest beside it."""
    name = parse_name(wheel.name)
    platform = strictest_platform(name)
    glibc = platform and covering_glibc(platform.glibc)
    if not platform or not glibc or platform.arch not in CPUS:
        hint = f"it must be manylinux for {' and '.join(CPUS)}, up to glibc {GLIBCS[-1]}"
        raise UsageError(f"{wheel.name} cannot be tested here", hint)
    record = wheel.parent / FOLDER / "manifest.json"
    built = (
        [each for each in read_manifest(record).targets if each.wheel == wheel.name]
        if record.is_file()
        else []
    )
    served = [each for each in PYTHONS if serves(wheel.name, Python(each))]
    wanted = config.resolve().py or [each.python for each in built]
    pythons = [each for each in served if each in wanted] or served[: None if not wanted else 1]
    if not pythons:
        raise UsageError(
            f"{wheel.name} is for no Python that tfbuild knows", f"it knows {', '.join(PYTHONS)}"
        )
    label = built[0].variant if built else f"{name.distribution}-{name.version.partition('+')[2]}"
    variant, cuda = split_variant(label, config)
    cuda = built[0].cuda if built else cuda
    targets = [
        make_target(config, Python(each), Platform(platform.arch, glibc), variant, cuda)
        for each in pythons
    ]
    for target in targets:
        check_buildable(target, host)
    return targets


def test_wheels(
    session: Session, locks: LockFolder | None, wheels: Sequence[tuple[Path, Target]]
) -> Manifest:
    jobs = {
        Job(
            session,
            target,
            Requirements(session, target, locks),
            f"{path.stem}-{target.python.abi}",
        ): path
        for path, target in wheels
    }
    project = session.project.name if session.has_project else ""
    results = [job.result for job in jobs]
    manifest = Manifest(
        tfbuild=tfbuild.__version__, project=project, host=session.host, targets=results
    )
    manifest.write(session.output, TEST_MANIFEST)
    side_by_side(session, list(jobs), lambda job: _test(job, jobs[job]))
    manifest.executor = session.executor_name
    manifest.write(session.output, TEST_MANIFEST)
    return manifest


def _test(job: Job, path: Path) -> None:
    with job.running():
        job.start_log()
        job.result.wheel, job.result.sha256 = path.name, sha256_of(path)
        job.kept_wheel = str(path.resolve())
        pins = job.requirements.for_tests(declared_in(read_metadata(path), job.target))
        with job.stage("test"), job.session.cache.scratch() as scratch:
            announce(test(job, read_wheel(path, scratch), pins).findings, job.target.id)
        job.result.status = "passed"
