"""Settings under which a workflow could never pass, or would give a credential away."""

from collections.abc import Sequence

from tfbuild.driver.other_builds import can_make_nightly_sdist, other_builds
from tfbuild.driver.request import Request
from tfbuild.errors import UsageError
from tfbuild.plan import Target
from tfbuild.settings.model import HANDOVER_PLATFORMS, Settings
from tfbuild.util import events
from tfbuild.util.redaction import redact


def check_workflows(request: Request, targets: Sequence[Target]) -> None:
    settings = request.settings
    if settings.ci == "gitlab":
        _require_nothing_of_github(settings)
    urls = (settings.nightly_url, settings.release_url, settings.check_url, settings.install_from)
    for url in urls:
        if redact(url) != url and not url.startswith("git+ssh://git@"):
            raise UsageError(
                f"{redact(url)} would put a credential in a workflow", "use the TWINE_* secrets"
            )
    for name, url in (("release", settings.release_url), ("nightly", settings.nightly_url)):
        if name in settings.workflows:
            _require_publishable(request, targets, name, is_to_pypi=not url)
    has_nightly_sdist = "nightly" in settings.workflows and settings.sdist
    if has_nightly_sdist and not can_make_nightly_sdist(request.project):
        events.note("nightlies have no sdist, as only one with a [project] table can be renamed")
    if not settings.install_from:
        events.note(
            "without install-from, workflows install tfbuild from the repository variable "
            "TFBUILD_INSTALL_FROM, which pull requests from forks do not get"
        )


def _require_nothing_of_github(settings: Settings) -> None:
    remedies = {
        "before-release": (
            settings.before_release,
            "protect the release's environment, or its tags",
        ),
        "after-release": (settings.after_release, "add a job to .gitlab-ci.yml, in a later stage"),
        "enterprise-server": (settings.enterprise_server, "remove it"),
        "release-on": (settings.release_on != "tag", "remove it; a GitLab release makes its tag"),
        "a `!` in release-tags": ("!" in "".join(settings.release_tags), "name the wanted tags"),
    }
    for what, (is_set, remedy) in remedies.items():
        if is_set:
            raise UsageError(f"{what} is for GitHub, and `ci` is gitlab", remedy)


def _require_publishable(
    request: Request, targets: Sequence[Target], name: str, *, is_to_pypi: bool
) -> None:
    never = f"the {name} workflow could never pass"
    otherwise = f"or leave {name} out of `workflows`"
    for target in targets:
        if target.settings.no_test:
            raise UsageError(
                f"{never}: `publish` refuses {target.id}, which no-test leaves untested",
                f"remove no-test, {otherwise}",
            )
        if target.mark == "local" and is_to_pypi:
            raise UsageError(
                f"{never}: PyPI refuses the local version of {target.id}",
                f'set {name}-url, or variant-mark = "name", {otherwise}',
            )
    if request.settings.enterprise_server and is_to_pypi:
        raise UsageError(
            f"{never}: PyPI trusts no workflow of GitHub Enterprise Server",
            f"set {name}-url, to PyPI's upload address if need be, {otherwise}",
        )
    builds = other_builds(request)
    has_musl = any(target.platform.is_musl for target in targets)
    for platform in request.settings.other_platforms:
        if has_musl and platform in HANDOVER_PLATFORMS:
            continue  # it may be there for a target that tfbuild comes to refuse
        if not any(build.platform == platform or platform in build.system for build in builds):
            raise UsageError(
                f"{never}: other-platforms has {platform}, where the project selects no wheel",
                "remove it, or see `py`, and `build`, `skip` and `archs` in [tool.cibuildwheel]",
            )
