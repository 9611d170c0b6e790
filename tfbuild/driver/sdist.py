"""The sdist that goes beside the wheels."""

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
from tfbuild.util import events
from tfbuild.util.digests import sha256_of


def deliver_sdist(job: Job, project: Project, built: Built) -> Sdist:
    """Makes it, proves that it builds the files of `built`, and puts it in the output folder."""
    waive = job.target.settings.waive
    made = job.complete(MakeSdist())
    made.raise_failure()
    if "untracked" not in waive:
        _warn_of_untracked(made.file, project, job.run.snapshots.of(project, job.target))
    if "sdist" not in waive:
        step = ProveSdist(tuple(built.record.bundled))
        job.complete(step, {SDIST: made.file, WHEEL: built.path}).raise_failure()
    staged = job.output / FOLDER / made.file.name
    with replacing(staged) as temporary:
        shutil.copyfile(made.file, temporary)
    return Sdist(staged.name, sha256_of(staged.replace(job.output / staged.name)))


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
