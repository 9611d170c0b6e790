"""Files of earlier runs that must not pass for the work of this one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, Manifest, TargetResult, read_manifest
from tfbuild.errors import Error
from tfbuild.platforms import Platform
from tfbuild.steps import naming
from tfbuild.util import events
from tfbuild.wheels.pythons import serves
from tfbuild.wheels.wheel import parse_name

PREVIOUS = f"{FOLDER}/previous"


def last_run(output: Path) -> Manifest | None:
    """The manifest that the output folder has, if it can be read."""
    try:
        return read_manifest(output / FOLDER / "manifest.json")
    except Error:
        return None


def set_aside(
    output: Path,
    results: Mapping[Job, TargetResult],
    now: Manifest,
    last: Manifest | None,
    wanted_sdist: bool,
) -> None:
    """Moves them out of the output folder, where a `*.whl` would pick them up."""
    delivered = {result.wheel for result in results.values()}
    stale = {
        name
        for job, result in results.items()
        for made in _names_of(job, now.project, result, last)
        for name in _with_either_tag(made, job.target.platform)
        if name not in delivered
    }
    if wanted_sdist and not now.sdist and last and last.sdist:
        stale.add(last.sdist.file)
    for path in sorted(output.iterdir()):
        if path.name in stale:
            (output / PREVIOUS).mkdir(exist_ok=True)
            path.replace(output / PREVIOUS / path.name)
            events.warn(f"moved the {path.name} of an earlier run to {output / PREVIOUS}")


def _names_of(job: Job, project: str, result: TargetResult, last: Manifest | None) -> Iterator[str]:
    """The wheel that the job made, or if it made none, those that it may have been making."""
    if result.build:
        yield result.build.wheel
        return
    if result.failure and result.failure.kept_wheel:
        yield Path(result.failure.kept_wheel).name
        return
    if last and last.project == project:
        yield from (
            target.wheel for target in last.targets if target.id == job.target.id and target.wheel
        )
    if not project:
        return
    for path in job.output.glob(f"*[-.]{job.target.platform.tag}.whl"):
        try:
            name = parse_name(path.name)
            own, _ = naming.identity(job.target, project, name.version)
        except Error:
            continue
        is_other_variant = job.target.mark == "local" and not name.version.endswith(
            job.target.variant.replace("-", ".")
        )
        is_own = canonicalize_name(own) == name.distribution and not is_other_variant
        if is_own and serves(path.name, job.target.python):
            yield path.name


def _with_either_tag(file_name: str, platform: Platform) -> set[str]:
    """An edit, or an upgrade of tfbuild, can give a target's wheel the older tag, or take it."""
    start = file_name.rpartition("-")[0]
    return {file_name, *(f"{start}-{tag}.whl" for tag in (platform.tag, platform.with_older_tag))}
