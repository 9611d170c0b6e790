"""Proving an sdist: it must build a wheel that has all the files of the project's own."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from packaging.utils import parse_sdist_filename

from tfbuild import archives
from tfbuild.driver.job import Job
from tfbuild.driver.outcome import Built
from tfbuild.engines import cached
from tfbuild.errors import Error, abbreviate
from tfbuild.steps.build.compile_failures import build
from tfbuild.steps.build_space import BuildSpace, in_build_space
from tfbuild.steps.workspace.diagnosis import CommandFailed
from tfbuild.util.digests import digest, sha256_of
from tfbuild.wheels.layout import installed_path
from tfbuild.wheels.wheel import parse_name

_HINT = "add what it lacks in MANIFEST.in or the backend's settings, or pass --waive sdist"
_NIGHTLY_HINT = (
    "if the backend finds the package by the project's name, which a nightly changes, name the "
    "package in its settings; otherwise "
)


def prove_sdist(job: Job, sdist: Path, built: Built) -> None:
    """Raises Error unless it holds. A pass is cached."""
    inputs = cached.build_inputs(job, built.record.requirements)
    key = digest("sdist", sha256_of(sdist), built.record.sha256, inputs)
    results = job.run.result_cache(job.target)
    if results.find("tests", key) is None:
        prove = partial(_prove, job, sdist, built)
        results.get(
            "tests", key, lambda _: in_build_space(job.run, job.requirements, job.log, prove)
        )


def _prove(job: Job, sdist: Path, built: Built, space: BuildSpace) -> None:
    hint = (_NIGHTLY_HINT if job.target.settings.nightly else "") + _HINT
    with job.stage("build from the sdist"), job.machine.cache.scratch() as scratch:
        try:
            wheel = build(space, archives.extract(sdist, scratch))
        except CommandFailed as failure:
            message = f"{sdist.name} cannot be built: {failure.message} [sdist]"
            raise CommandFailed(message, hint, failure.log_excerpt) from None
        made, (name, version) = parse_name(wheel.name), parse_sdist_filename(sdist.name)
        if (made.distribution, made.version) != (name, str(version)):
            hint = (
                "have the version come from PKG-INFO where there is no git, or pass --waive sdist"
            )
            raise Error(f"{sdist.name} builds {wheel.name}, which pip would refuse [sdist]", hint)
        expected = set(_files(built.path)) - set(map(installed_path, built.record.bundled))
        if lacking := sorted(expected - set(_files(wheel))):
            raise Error(f"the wheel from {sdist.name} lacks {abbreviate(lacking)} [sdist]", hint)


def _files(wheel: Path) -> Iterator[str]:
    with archives.open_zip(wheel) as archive:
        for name in archive.namelist():
            if not name.endswith("/") and not name.partition("/")[0].endswith(".dist-info"):
                yield installed_path(name)
