"""`tfbuild wheel`."""

from pathlib import Path

import click

import tfbuild
from tfbuild.cli import options
from tfbuild.cli.summary import show_summary
from tfbuild.driver.checks import preflight
from tfbuild.driver.manifest import Manifest, TargetResult
from tfbuild.driver.request import Request, open_request
from tfbuild.driver.wheels import build_wheels, checked_targets
from tfbuild.files import user_path
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.settings.readers import Flag
from tfbuild.toolchain.toolchain import package_sets
from tfbuild.util import events


@options.settings_command("wheel")
@options.source_argument
@options.only_option
@click.option(
    "--dry-run", is_flag=True, help="Check the settings, list the targets, and build nothing."
)
@click.option(
    "--fix",
    is_flag=True,
    help="Apply the setting that a failure's hint names, build again, and save what works.",
)
@options.json_option
@options.short_help_option(
    ("--py VERSIONS", "Pythons, such as 3.11,3.14. Default: all."),
    ("--arch ARCHS", "x86_64, aarch64 or both. Default: this machine's."),
    ("--libc LIBCS", "glibc, musl or both. Default: glibc."),
    ("--cuda VERSIONS", "Build with CUDA 12 or 13."),
    ("--library SPEC", "A conda-forge library to build against and bundle."),
    ("--test-command CMD", "Tests the wheel, as in 'pytest {project}/tests'."),
    ("--test-requires REQ", "A requirement of the tests."),
    ("--sdist", "Also build an sdist."),
    ("--fix", "Add what a failed build lacks, and try again."),
    ("--dry-run", "List the targets, and build nothing."),
    ("-o, --output-dir DIR", "Where wheels go. Default: wheelhouse."),
    ("-v, --verbose", "Show the build's output."),
)
def command(
    source: Path, only: tuple[str, ...], dry_run: bool, fix: bool, as_json: bool, flags: list[Flag]
) -> int:
    """Build, repair, verify and test wheels of SOURCE, a project's folder or an sdist.

    Example: tfbuild wheel --py 3.11,3.14 --arch x86_64,aarch64
    """
    with options.open_cache() as cache:
        request = open_request(source, "wheel", flags, cache)
        targets = checked_targets(request, only)
        if dry_run:
            if as_json:
                click.echo(_plan(request, targets).to_json(), nl=False)
            else:
                _list(request, targets)
            return 0
        output = user_path(request.settings.output_dir)
        if fix:
            from tfbuild.cli.fix import build_with_fixes  # it brings all that generates files

            return build_with_fixes(source, flags, cache, only, output, as_json)
        manifest = build_wheels(request, targets)
    return show_summary(manifest, output, source, flags, as_json)


def _list(request: Request, targets: list[Target]) -> None:
    for target in targets:
        click.echo(target.id)
    for target in targets:
        if name := preflight.wheel_name(request.project, target):
            events.note(name, target.id)


def _plan(request: Request, targets: list[Target]) -> Manifest:
    results = [TargetResult.planned(target) for target in targets]
    for result, target in zip(results, targets, strict=True):
        sets = package_sets(request.locks.with_needs(target), host_arch())
        result.toolchain = sorted(package_set.name for package_set in sets)
        result.wheel = preflight.wheel_name(request.project, target)
    return Manifest(
        tfbuild=tfbuild.__version__,
        project=request.project.name,
        host=host_arch(),
        matrix=request.whole_matrix(),
        targets=results,
    )
