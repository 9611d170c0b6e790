"""The sdist that goes beside the wheels."""

import re
import shutil
import tarfile
from pathlib import Path

from tfbuild.driver.job import Job
from tfbuild.driver.manifest import FOLDER, Sdist
from tfbuild.driver.outcome import Built
from tfbuild.errors import abbreviate
from tfbuild.files import replacing
from tfbuild.project.metadata import Project
from tfbuild.project.snapshot import Snapshot
from tfbuild.steps.action import SDIST, WHEEL, MakeSdist, ProveSdist
from tfbuild.steps.result import Finished
from tfbuild.util import events
from tfbuild.util.digests import sha256_of

_MISSING_HEADER = re.compile(r"fatal error: '?([^\s']+?)(?:: No such file|' file not found)")


def deliver_sdist(job: Job, project: Project, built: Built) -> Sdist:
    """Makes it, proves that it builds the files of `built`, and puts it in the output folder."""
    snapshot = job.run.snapshots.of(project, job.target)
    made = _proven_sdist(job, project, snapshot, built)
    if "untracked" not in job.target.settings.waive:
        _warn_of_untracked(made.file, project, snapshot)
    staged = job.output / FOLDER / made.file.name
    with replacing(staged) as temporary:
        shutil.copyfile(made.file, temporary)
    return Sdist(staged.name, sha256_of(staged.replace(job.output / staged.name)))


def _proven_sdist(job: Job, project: Project, snapshot: Snapshot, built: Built) -> Finished:
    """setuptools leaves out headers unless it is told of them, so those that it needs are added."""
    added: list[str] = []
    while True:
        made = job.complete(MakeSdist(tuple(added)))
        made.raise_failure()
        if "sdist" in job.target.settings.waive:
            return made
        step = ProveSdist(tuple(built.record.bundled))
        proof = job.complete(step, {SDIST: made.file, WHEEL: built.path})
        output = proof.result.failure.log_excerpt if proof.result.failure else ""
        headers = [
            name for name in _tracked_headers(output, project, snapshot) if name not in added
        ]
        if not headers:
            break
        added += headers
    proof.raise_failure()
    if added:
        events.warn(
            f"added {abbreviate(added)} to the sdist, which does not build without; name that in "
            "MANIFEST.in or the backend's settings"
        )
    return made


def _tracked_headers(output: str, project: Project, snapshot: Snapshot) -> list[str]:
    """Those that a compiler missed, from the package's folder. Only git tells what is public."""
    missed = tuple(f"/{name.rpartition('../')[2]}" for name in _MISSING_HEADER.findall(output))
    home = snapshot.folder_of(project.package)
    return [
        name.removeprefix(home)
        for name in (snapshot.files if snapshot.repositories else ())
        if name.startswith(home) and name not in snapshot.untracked and f"/{name}".endswith(missed)
    ]


def _warn_of_untracked(sdist: Path, project: Project, snapshot: Snapshot) -> None:
    if not (snapshot.untracked and snapshot.repositories):
        return
    home = snapshot.folder_of(project.package)
    with tarfile.open(sdist) as archive:
        names = [name.partition("/")[2] for name in archive.getnames()]
    if untracked := sorted(name for name in names if home + name in snapshot.untracked):
        events.warn(
            f"the sdist holds {abbreviate(untracked)}, which git does not track [untracked]"
        )
