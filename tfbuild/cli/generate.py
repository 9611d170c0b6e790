"""`tfbuild generate`."""

from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.request import open_request
from tfbuild.errors import Error
from tfbuild.generate.files import apply, changes
from tfbuild.settings.model import Settings
from tfbuild.settings.readers import Flag
from tfbuild.util import events


@options.settings_command("generate")
@click.argument("kinds", nargs=-1, type=click.Choice(Settings.generate))
@options.project_option
@click.option(
    "--check", is_flag=True, help="Change nothing; exit 1 with a diff if a file has drifted."
)
def command(kinds: tuple[str, ...], source: Path | None, check: bool, flags: list[Flag]) -> None:
    """Write Dockerfiles and their builders, a bazelrc, and workflows for GitHub or GitLab.

    Example: tfbuild generate workflows --check
    """
    with options.open_cache() as cache:
        request = open_request(source or Path(), "generate", flags, cache)
        pending = list(changes(request, kinds or request.settings.generate))
        if unsaved := [
            flag.spec.name
            for flag in flags
            if flag.spec.topic not in ("matrix", "run") or flag.spec.name == "executor"
        ]:
            events.warn(
                f"put {', '.join(unsaved)} in [tool.tfbuild], or workflows will not know of it"
            )
        if not check:
            apply(pending, request.project.source.home)
    if check and pending:
        click.echo("".join(change.diff() for change in pending), nl=False)
        raise Error(
            f"out of date: {', '.join(each.name for each in pending)}", "run `tfbuild generate`"
        )
    for change in pending:
        click.echo(f"{'removed' if change.new is None else 'wrote'} {change.name}")
    if not pending:
        click.echo("the generated files are up to date")
