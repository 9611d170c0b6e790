"""Testing wheels that were built earlier, or elsewhere."""

from collections.abc import Sequence
from pathlib import Path

import tfbuild
from tfbuild.backend.session import Session
from tfbuild.errors import UsageError
from tfbuild.files import sha256_of
from tfbuild.locks.folder import LockFolder
from tfbuild.locks.inputs import declared_in
from tfbuild.locks.requirements import Requirements
from tfbuild.pipeline.check import covering_glibc
from tfbuild.pipeline.job import Job
from tfbuild.pipeline.manifest import FOLDER, TEST_MANIFEST, Manifest, read_manifest
from tfbuild.pipeline.matrix import side_by_side
from tfbuild.pipeline.sharing import serves
from tfbuild.pipeline.testing import test
from tfbuild.plan import Target, make_target, split_variant
from tfbuild.platforms import CONDA_SUBDIRS, GLIBCS, PYTHONS, Platform, Python
from tfbuild.settings.config import Config
from tfbuild.toolchain.toolchain import check_buildable
from tfbuild.wheels.verify import strictest_platform
from tfbuild.wheels.wheel import parse_name, read_metadata, read_wheel


def targets_of(wheel: Path, config: Config, host: str) -> list[Target]:
    """Where a wheel is to be tested, going by its name and the manifest beside it."""
    name = parse_name(wheel.name)
    platform = strictest_platform(name)
    glibc = platform and covering_glibc(platform.glibc)
    if not platform or not glibc or platform.arch not in CONDA_SUBDIRS:
        hint = f"it must be manylinux for {' and '.join(CONDA_SUBDIRS)}, up to glibc {GLIBCS[-1]}"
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
        job.result.wheel, job.result.sha256 = path.name, sha256_of(path)
        job.kept_wheel = str(path.resolve())
        pins = job.requirements.for_tests(declared_in(read_metadata(path), job.target))
        with job.stage("test"), job.session.cache.scratch() as scratch:
            test(job, read_wheel(path, scratch), pins)
        job.result.status = "passed"
