"""`tfbuild cache`."""

import json
import re
from pathlib import Path

import click
from rich import filesize

from tfbuild.cache import Cache, usage
from tfbuild.cache.prune import prune
from tfbuild.cli import options
from tfbuild.cli.console import show_table
from tfbuild.errors import UsageError
from tfbuild.settings import values

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "": 86400, "w": 604800}


@click.group("cache")
def command() -> None:
    """Show or prune the cache. TFBUILD_CACHE_DIR moves it.

    Example: tfbuild cache info
    """


@command.command()
@options.json_option
def info(as_json: bool) -> None:
    """Show where the cache is, and what it holds.

    Example: tfbuild cache info --json
    """
    with options.open_cache() as cache:
        limit = _limit(cache)
        sizes = usage.sizes(cache)
    if as_json:
        click.echo(
            json.dumps(
                {"path": str(cache.root), "size": sizes.total(), "limit": limit, "kinds": sizes},
                indent=1,
            )
        )
        return
    click.echo(f"{cache.root}: {filesize.decimal(sizes.total())} of {filesize.decimal(limit)}")
    show_table(
        [("kind", "size"), *((kind, filesize.decimal(size)) for kind, size in sizes.most_common())]
    )


@command.command("prune")
@click.option(
    "--max-size", metavar="SIZE", help="Prune to this size. Default: the cache-size setting."
)
@click.option(
    "--older-than",
    "--max-age",
    metavar="AGE",
    help="Also remove what has not been used for 30d, 12h...",
)
def prune_command(max_size: str | None, older_than: str | None) -> None:
    """Remove what was used least recently. It is safe while a build runs.

    Example: tfbuild cache prune --max-size 5GB --older-than 30d
    """
    age = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", older_than or "")
    if older_than and not age:
        raise UsageError(f"--older-than: {older_than!r} is not an age", "write it as 30d or 12h")
    try:
        limit = values.size(max_size) if max_size else None
    except ValueError as error:
        raise UsageError(f"--max-size: {error}") from None
    with options.open_cache() as cache:
        removed = prune(
            cache,
            _limit(cache) if limit is None else limit,
            float(age[1]) * _SECONDS[age[2]] if age else None,
        )
    click.echo(f"removed {filesize.decimal(sum(item.size for item in removed))}")


def _limit(cache: Cache) -> int:
    return options.config_of(Path(), "cache", [], cache).resolve().cache_size
