"""`tfbuild publish`."""

from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.project.source import read_pyproject
from tfbuild.release.destination import choose_repository, configured_index
from tfbuild.release.publish import publishable_files, require_room
from tfbuild.release.runs import read_release
from tfbuild.release.signer import installed_signer
from tfbuild.release.upload import Uploader
from tfbuild.settings.load import network_of
from tfbuild.util import events


@click.command("publish")
@options.folders_argument
@click.option(
    "--repository-url",
    metavar="URL",
    envvar="TWINE_REPOSITORY_URL",
    help="Default: that of TWINE_REPOSITORY, then release-url or nightly-url, then PyPI.",
)
@click.option(
    "--check-url", default="", metavar="URL", help="Its simple index, if not in the usual place."
)
@options.native_tests_option
@click.option("--tag", default="", metavar="TAG", help="The release's tag; the version must match.")
@click.option("--raised-limits", is_flag=True, help="PyPI has raised this project's size limits.")
@click.option("--no-attestations", is_flag=True, help="Do not sign under trusted publishing.")
@click.option(
    "--wait",
    type=click.IntRange(0),
    metavar="SECONDS",
    help="How long the index may take to list the files. Default: 60.",
)
@click.option("--dry-run", is_flag=True, help="Check everything, and list what would be uploaded.")
def command(
    folders: tuple[Path, ...],
    repository_url: str | None,
    check_url: str,
    native_tests: tuple[str, ...],
    tag: str,
    raised_limits: bool,
    no_attestations: bool,
    wait: int | None,
    dry_run: bool,
) -> None:
    """Upload the wheels of the jobs under each DIR, if the whole matrix is there and has passed.

    --check-url, --raised-limits, --no-attestations and --wait are settings too.
    Files that the index already has are skipped. Credentials are twine's: TWINE_USERNAME and
    TWINE_PASSWORD, or trusted publishing.

    Example: tfbuild publish wheelhouse --repository-url https://index.example.org/ --dry-run
    """
    release = read_release(folders, native_tests)
    with options.open_cache() as cache:
        # The wheels may have been built before these were set.
        settings = options.config_of(Path(), "generate", [], cache).resolve()
        release.other_platforms.update(settings.other_platforms)
        if settings.gpu_runner_arch:
            release.gpu_tests.add(settings.gpu_runner_arch)
        is_nightly = any(build.manifest.date for build in release.builds)
        configured = configured_index(settings, is_nightly=is_nightly)
        repository = choose_repository(
            repository_url, check_url, configured, read_pyproject(Path())
        )
        raised_limits = raised_limits or settings.raised_limits
        no_attestations = no_attestations or settings.no_attestations
        events.note(f"the index is {repository.url}")
        files = publishable_files(release, repository, tag, cache)
        for remark in release.remarks():
            if remark.is_waived:
                events.warn(str(remark))
        uploader = Uploader(repository, cache)
        missing = uploader.missing(files)
        if repository.is_pypi:
            listing = uploader.listing(missing)
            require_room(release, repository, missing, listing, has_raised_limits=raised_limits)
        if missing and repository.is_trusted and not (no_attestations or dry_run):
            uploader.attest(missing, installed_signer(cache, network_of(settings)))
        for path in files:
            if path not in missing:
                click.echo(f"already there: {path.name}")
            elif dry_run:
                click.echo(f"would upload: {path.name}")
            else:
                uploader.upload(path)
                click.echo(f"uploaded: {path.name}")
        if not dry_run:
            uploader.confirm(missing, settings.wait if wait is None else wait)
