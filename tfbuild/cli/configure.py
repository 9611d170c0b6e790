"""`tfbuild configure`."""

import os
import sys
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.cli.console import show_error
from tfbuild.errors import UsageError
from tfbuild.generate.user_rc import write_user_rc
from tfbuild.settings.commands import TAKES
from tfbuild.settings.config import assign
from tfbuild.settings.model import Spec, specs
from tfbuild.settings.readers import Flag, read_flags, read_variables


@options.settings_command("configure")
@options.source_argument
def command(source: Path, flags: list[Flag]) -> None:
    """Ask for Pythons, architectures, CUDA and CPU level, and write them to .tfbuildrc.user.

    Flags and TFBUILD_* variables answer in advance; without a terminal nothing is asked.

    Example: tfbuild configure --py 3.12 --cuda 12
    """
    with options.open_cache() as cache:
        current = options.config_of(source, "wheel", [], cache).resolve()
    given = read_variables(os.environ) + read_flags(
        flag for flag in flags if flag.spec.name in TAKES["configure"]
    )
    answers = {}
    for spec in (specs()[name] for name in TAKES["configure"]):
        if given.origins(spec.name):
            answers[spec.name] = getattr(given.resolve(), spec.attribute)
        elif sys.stdin.isatty():
            answers[spec.name] = _ask(spec, getattr(current, spec.attribute))
    click.echo(f"wrote {write_user_rc(source, answers)}")


def _ask(spec: Spec, current: tuple[str, ...]) -> tuple[str, ...]:
    click.echo(spec.help, err=True)
    while True:
        answer = click.prompt(spec.name, ",".join(current) or "default", err=True)
        try:
            return () if answer == "default" else tuple(assign(spec, answer, "your answer").value)
        except UsageError as error:
            show_error(error.message, error.hint)
