"""`tfbuild lock`."""

from collections.abc import Sequence
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.cli.console import show_table
from tfbuild.cli.summary import show_summary
from tfbuild.driver.lock import downloads
from tfbuild.driver.request import Request, open_request
from tfbuild.errors import Error, UsageError
from tfbuild.locks.lock_diff import Move
from tfbuild.locks.upgrade import Upgrade
from tfbuild.proxy.files import name_of
from tfbuild.settings import values
from tfbuild.settings.readers import Flag


@options.settings_command("lock")
@options.source_argument
@click.option("-U", "--upgrade", is_flag=True, help="Move every pin to the newest that fits.")
@click.option("-P", "--upgrade-package", multiple=True, metavar="NAME", help="Move this pin alone.")
@click.option("--check", is_flag=True, help="Change nothing; exit 1 if the locks are stale.")
@click.option("--record", is_flag=True, help="Also build and test once, and pin the downloads.")
@click.option("--markdown", is_flag=True, help="Print what moved as Markdown.")
def command(
    source: Path,
    upgrade: bool,
    upgrade_package: tuple[str, ...],
    check: bool,
    record: bool,
    markdown: bool,
    flags: list[Flag],
) -> None:
    """Pin SOURCE's requirements for each Python, and its toolchain. Existing pins stay.

    Example: tfbuild lock --upgrade-package numpy
    """
    if check and (record or upgrade or upgrade_package):
        other = "record" if record else "upgrade"
        raise UsageError(f"--check changes nothing, so it cannot {other}", "drop one of the flags")
    whole = not any(flag.spec.topic == "matrix" or flag.spec.name == "config" for flag in flags)
    with options.open_cache() as cache:
        request = open_request(source, "lock", flags, cache, relocking=not check)
        request = request.with_default("arch", list(request.locks.architectures()))
        try:
            if check:
                _check(request)
            else:
                update = downloads.record if record else downloads.update
                wanted = _upgrade(request, upgrade, upgrade_package)
                show_moves(update(request, wanted, whole), markdown)
        except downloads.TrialFailed as failure:
            show_summary(failure.manifest, failure.output, source, flags, as_json=False)
            raise


def _upgrade(request: Request, everything: bool, names: Sequence[str]) -> Upgrade:
    """Each name is a requirement, or the last part of a pinned address."""
    pinned = {name_of(pin.url) for pin in request.locks.downloads.pins.all()}
    packages = []
    files = []
    for name in names:
        try:
            packages.append(values.requirement(name))
        except ValueError as error:
            if name_of(name) not in pinned:
                raise UsageError(f"--upgrade-package: {error}") from None
            files.append(name_of(name))
    return Upgrade(everything, tuple(packages), tuple(files))


def _check(request: Request) -> None:
    targets = request.targets()
    if problems := request.lock_problems(targets):
        raise Error("\n".join(problems), "run `tfbuild lock`, and commit the result")
    downloads.check(request, targets)
    click.echo("the locks are up to date")


def show_moves(moves: Sequence[Move], markdown: bool) -> None:
    """A row for each change of version, with the locks that it happened in."""
    grouped: dict[tuple[str, str, str], dict[str, list[str]]] = {}
    for move in moves:
        change = (move.package, move.before or "-", move.after or "-")
        grouped.setdefault(change, {}).setdefault(move.kind, []).append(move.lock)
    rows = [("package", "before", "after", "locks")]
    for change, kinds in grouped.items():
        places = (f"{kind} {', '.join(locks)}".strip() for kind, locks in kinds.items())
        rows.append((*change, "; ".join(places)))
    if not moves:
        click.echo("No pin moved.")
    elif markdown:
        for row in (rows[0], ("---",) * 4, *rows[1:]):
            click.echo(f"| {' | '.join(row)} |")
    else:
        show_table(rows)
