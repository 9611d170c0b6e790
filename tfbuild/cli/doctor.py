import json
from dataclasses import asdict
from pathlib import Path

import click

from tfbuild.backend.session import Session
from tfbuild.cli import options
from tfbuild.pipeline.health import examine
from tfbuild.settings.readers import Flag


@options.settings_command("doctor")
@options.json_option
def command(as_json: bool, flags: list[Flag]) -> int:
    """Check the machine, the cache, the sandbox and the way to the packages.

    Example: tfbuild doctor
    """
    with options.working() as cache:
        settings = options.config_of(Path(), "doctor", flags, cache).resolve()
        with Session(None, settings, cache) as session:
            checks = list(examine(session))
    if as_json:
        click.echo(json.dumps(list(map(asdict, checks)), indent=1))
    for check in () if as_json else checks:
        mark = click.style("ok    ", fg="green") if check.ok else click.style("FAILED", fg="red")
        click.echo(
            f"{mark} {check.name:9} {check.detail}"
            + (f"\n  hint: {check.hint}" if check.hint else "")
        )
    return 0 if all(check.ok for check in checks) else 1
