"""`tfbuild config`."""

import json
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.cli.console import show_table
from tfbuild.driver.request import open_request
from tfbuild.errors import UsageError
from tfbuild.settings.readers import Flag
from tfbuild.settings.reference import schema
from tfbuild.util.redaction import redact
from tfbuild.util.serialize import map_strings


@options.settings_command("config")
@options.source_argument
@options.json_option
@click.option(
    "--schema", "as_schema", is_flag=True, help="Print the JSON schema of [tool.tfbuild]."
)
def command(source: Path, as_json: bool, as_schema: bool, flags: list[Flag]) -> None:
    """Show each setting that `wheel` would use, and where it came from.

    Example: tfbuild config --config asan
    """
    if as_schema:
        click.echo(json.dumps(schema(), indent=1))
        return
    with options.open_cache() as cache:
        try:
            config = open_request(source, "config", flags, cache).config
        except UsageError:  # the settings can be shown without a project
            config = options.config_of(source, "config", flags, cache)
        config.report_notes()
    shown = map_strings(redact, config.resolve().show())
    if as_json:
        click.echo(json.dumps(shown, indent=1))
        return
    rows = [
        (name, json.dumps(value), ", ".join(config.origins(name)) or "default")
        for name, value in shown.items()
    ]
    for each in config.assignments:
        if scope := " ".join(each.select) or each.variant:
            rows.append(
                (
                    each.spec.name,
                    json.dumps(map_strings(redact, each.spec.kind.show(each.value))),
                    f"{each.origin}, for {scope}",
                )
            )
    show_table(
        [("setting", "from", "value"), *((name, origin, value) for name, value, origin in rows)]
    )
