"""`tfbuild diff`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from tfbuild.cache import Cache
from tfbuild.cli import options
from tfbuild.errors import UsageError, abbreviate
from tfbuild.release.published import last_published
from tfbuild.settings.load import network_of
from tfbuild.settings.readers import Flag
from tfbuild.wheels.changes import Change, changes
from tfbuild.wheels.wheel import read_wheel

_SHOWN = 10


@options.settings_command("diff")
@options.wheels_argument
@click.option(
    "--published", is_flag=True, help="Compare each with the newest like it on the index."
)
@options.json_option
def command(wheels: tuple[Path, ...], published: bool, as_json: bool, flags: list[Flag]) -> int:
    """Compare an old wheel with a new one. Exit 1 if users lose something.

    Example: tfbuild diff --published wheelhouse/*.whl
    """
    if not published and len(wheels) != 2:
        raise UsageError(
            "diff compares two wheels", "name the old and the new, or pass --published"
        )
    with options.open_cache() as cache:
        if published:
            network = network_of(options.config_of(Path(), "diff", flags, cache).resolve())
            pairs = [(last_published(new, cache, network), new) for new in wheels]
        else:
            pairs = [(wheels[0], wheels[1])]
        compared = [(old, new, _changes(old, new, cache)) for old, new in pairs]
    if as_json:
        entries = [
            {"old": old and old.name, "new": new.name, "changes": list(map(asdict, found))}
            for old, new, found in compared
        ]
        click.echo(json.dumps({"wheels": entries}, indent=1))
    else:
        for each in compared:
            _show(*each)
    return 1 if any(change.is_loss for _, _, found in compared for change in found) else 0


def _changes(old: Path | None, new: Path, cache: Cache) -> list[Change]:
    with cache.scratch() as scratch:
        return changes(read_wheel(old, scratch), read_wheel(new, scratch)) if old else []


def _show(old: Path | None, new: Path, found: list[Change]) -> None:
    if old is None:
        click.echo(f"{new.name}: the index has no wheel like it")
        return
    verdict = "users lose something" if any(each.is_loss for each in found) else "nothing is lost"
    click.echo(f"{old.name} -> {new.name}: {verdict}")
    for change in found:
        parts = (("-", change.removed), ("+", change.added))
        text = "; ".join(f"{sign} {abbreviate(names, _SHOWN)}" for sign, names in parts if names)
        mark = click.style("lost", fg="red") if change.is_loss else "    "
        line = f"{change.topic}: {text}"
        click.echo(f"  {mark} {line if line.isprintable() else ascii(line)}")
