"""`tfbuild wheel`, and `tfbuild.build`: from a request to a wheelhouse."""

from collections.abc import Sequence

from tfbuild.cache.prune import prune_periodically
from tfbuild.driver import failed_steps
from tfbuild.driver.checks import preflight
from tfbuild.driver.downloaded import telling_downloads
from tfbuild.driver.manifest import Manifest
from tfbuild.driver.matrix import Matrix, ReleasePlan
from tfbuild.driver.other_builds import needs_sdist, other_builds
from tfbuild.driver.request import Request
from tfbuild.plan import Target


def checked_targets(request: Request, only: Sequence[str] = ()) -> list[Target]:
    """Raises UsageError for a mistake in the settings. It fetches nothing."""
    targets = request.targets(only)
    for target in targets:
        preflight.check_settings(request.project, target)
    return targets


def build_wheels(request: Request, targets: Sequence[Target]) -> Manifest:
    """A target's failure is in the manifest, and is not raised."""
    failed_folder = failed_steps.folder_of(request.cache, request.project.source)
    with telling_downloads(), request.start(targets, cluster=request.settings.cluster) as run:
        jobs = [request.job(run, target, run.output) for target in targets]
        others = tuple(build.id for build in other_builds(request))
        release = ReleasePlan(tuple(request.whole_matrix()), others, needs_sdist(request))
        manifest = Matrix(run, request.project, jobs, release, failed_folder).run()
    prune_periodically(request.cache, request.settings.cache_size)
    return manifest
