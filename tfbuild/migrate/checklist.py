"""What `init` says of the runners that it chose, and of what only their owner can set."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from tfbuild.driver.request import Request
from tfbuild.generate.gitlab import PURPOSE
from tfbuild.generate.repository import GITLAB_CI, Repository
from tfbuild.generate.runners import Runners, is_hosted
from tfbuild.migrate.gitlab_ci import steps_left

_INSTALL_FROM = "set install-from in [tool.tfbuild] to git+URL@COMMIT, and run `tfbuild generate`"


def checklist(request: Request) -> Iterator[str]:
    """Lines of text."""
    settings = request.settings
    if settings.ci == "gitlab":
        yield "left to set on GitLab:"
        yield from (f"  - {step}" for step in _on_gitlab(request))
    else:
        yield from _runners_on_github(request)
        yield "left to set on GitHub:"
        yield from (f"  - {step}" for step in _on_github(request))
    if steps := list(_on_pypi(request)):
        yield "left to set on PyPI:"
        yield from (f"  - {step}" for step in steps)


def _runners_on_github(request: Request) -> Iterator[str]:
    settings = request.settings
    labels = settings.runner
    runners = Runners(request, request.targets())
    owner = "GitHub's own runners" if is_hosted(labels) else "self-hosted runners"
    executor = runners.on(labels)["executor"]
    yield f"the workflows use {owner} ({', '.join(labels)}), and the {executor} executor"
    if executor == "docker":
        yield 'for runners without Docker, such as pods, set executor = "auto" and generate again'
    if settings.arm_runner:
        yield f"ARM64 jobs use the runners labelled {', '.join(settings.arm_runner)}"


def _on_gitlab(request: Request) -> Iterator[str]:
    settings = request.settings
    yield from steps_left(Repository.of(request.project.source.home))
    if not settings.install_from:
        yield _INSTALL_FROM
    if "release" in settings.workflows:
        yield "protect the tags that release, and the environment `release`"
    for name in ("nightly", "lock-update"):
        if name in settings.workflows:
            yield f"add a pipeline schedule with the variable {PURPOSE}={name}"
    if "lock-update" in settings.workflows:
        yield "set the protected variable LOCK_UPDATE_TOKEN to an access token that can push"
    if settings.nightly_url or settings.release_url:
        yield "set the protected variables TWINE_USERNAME and TWINE_PASSWORD"
    if settings.remote_cache:
        yield "if the remote cache needs logins, set the variables REMOTE_CACHE_{UPLOAD,READ}_URL"
    if settings.cluster:
        yield "set the protected variables CLUSTER_CA, CLUSTER_CERT and CLUSTER_KEY"
    if settings.other_platforms:
        yield "cibuildwheel's jobs use GitLab.com's runners; override their hidden jobs for others"


def _on_github(request: Request) -> Iterator[str]:
    settings = request.settings
    if not is_hosted(settings.runner):
        yield "register runners with those labels; `tfbuild init --hosted` needs none"
        yield "require approval for outside contributors' workflows, to keep forks off them"
    if not settings.install_from:
        yield _INSTALL_FROM
    for name in ("release", "nightly"):
        if name in settings.workflows:
            yield f"create the environment `{name}`"
    if "lock-update" in settings.workflows:
        yield "allow Actions to create pull requests, for the lock update"
    if Repository.of(request.project.source.home).has_submodules:
        yield "if a submodule is private, set the secret CHECKOUT_TOKEN"
    if settings.nightly_url or settings.release_url:
        yield "set the secrets TWINE_USERNAME and TWINE_PASSWORD"
    if settings.remote_cache:
        yield "if the remote cache needs logins, set the secrets REMOTE_CACHE_{UPLOAD,READ}_URL"
    if settings.cluster:
        yield "set the secrets CLUSTER_CA, CLUSTER_CERT and CLUSTER_KEY"


def _on_pypi(request: Request) -> Iterator[str]:
    settings = request.settings
    files = Repository.of(request.project.source.home).workflow_files()
    for name, url in (("release", settings.release_url), ("nightly", settings.nightly_url)):
        if name in settings.workflows and not url:
            workflow = GITLAB_CI if settings.ci == "gitlab" else PurePosixPath(files[name]).name
            yield f"add {workflow} as a trusted publisher, with the environment `{name}`"
