"""`tfbuild doctor`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.doctor import Check, run_checks
from tfbuild.engines.machine import Machine
from tfbuild.settings.readers import Flag


@options.settings_command("doctor")
@options.json_option
def command(as_json: bool, flags: list[Flag]) -> int:
    """Check the machine, the cache, the sandbox and the way to the packages.

    Example: tfbuild doctor
    """
    with options.open_cache() as cache:
        settings = options.config_of(Path(), "doctor", flags, cache).resolve()
        checks = list(run_checks(Machine(settings, cache)))
    if as_json:
        click.echo(json.dumps(list(map(asdict, checks)), indent=1))
    else:
        for check in checks:
            _show(check)
    return 0 if all(check.ok for check in checks) else 1


def _show(check: Check) -> None:
    mark = click.style("ok    ", fg="green") if check.ok else click.style("FAILED", fg="red")
    click.echo(f"{mark} {check.name:9} {check.detail}")
    if check.hint:
        click.echo(f"  hint: {check.hint}")
