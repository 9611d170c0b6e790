"""`tfbuild diff`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click
from packaging.utils import canonicalize_name

from tfbuild.cache import Cache
from tfbuild.cli import options
from tfbuild.errors import UsageError, abbreviate
from tfbuild.network import Network
from tfbuild.release.published import download, missing_files, predecessor, published_files
from tfbuild.release.runs import distributions
from tfbuild.settings.load import network_of
from tfbuild.settings.readers import Flag
from tfbuild.wheels.changes import Change, changes
from tfbuild.wheels.wheel import parse_name, read_wheel

_SHOWN = 10


@options.settings_command("diff")
@click.argument(
    "paths",
    metavar="WHEEL...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option(
    "--published",
    is_flag=True,
    help="Compare each with the newest like it on the index. A folder is a whole release.",
)
@options.json_option
def command(paths: tuple[Path, ...], published: bool, as_json: bool, flags: list[Flag]) -> int:
    """Compare an old wheel with a new one. Exit 1 if users lose something.

    Example: tfbuild diff --published wheelhouse
    """
    has_folder = any(path.is_dir() for path in paths)
    if not published and (len(paths) != 2 or has_folder):
        raise UsageError(
            "diff compares two wheels", "name the old and the new, or pass --published"
        )
    with options.open_cache() as cache:
        if published:
            network = network_of(options.config_of(Path(), "diff", flags, cache).resolve())
            pairs, missing = _with_published(_files(paths), cache, network)
        else:
            pairs = [(paths[0], paths[1])]
        compared = [(old, new, _changes(old, new, cache)) for old, new in pairs]
    if not has_folder:
        missing = []
    if as_json:
        entries = [
            {"old": old and old.name, "new": new.name, "changes": list(map(asdict, found))}
            for old, new, found in compared
        ]
        click.echo(json.dumps({"wheels": entries, "missing": missing}, indent=1))
    else:
        for each in compared:
            _show(*each)
        for name in missing:
            click.echo(
                f"{name}: {click.style('missing', fg='red')}; the new release has none like it"
            )
    is_lost = any(change.is_loss for _, _, found in compared for change in found)
    return 1 if is_lost or missing else 0


def _files(paths: Sequence[Path]) -> list[Path]:
    """Each name once, as several jobs may have a copy of one wheel."""
    found: dict[str, Path] = {}
    for path in paths:
        files = list(distributions(path)) if path.is_dir() else [path]
        if path.is_dir() and not any(file.suffix == ".whl" for file in files):
            raise UsageError(f"{path} holds no wheel", "name the output of a build")
        found |= {file.name: file for file in files}
    return list(found.values())


def _with_published(
    files: Sequence[Path], cache: Cache, network: Network
) -> tuple[list[tuple[Path | None, Path]], list[str]]:
    """Each wheel after its published one, and the names of published files that have no new one."""
    sdists = {
        str(canonicalize_name(path.name.rpartition("-")[0]))
        for path in files
        if path.name.endswith(".tar.gz")
    }
    names = {path: parse_name(path.name) for path in files if not path.name.endswith(".tar.gz")}
    pairs = []
    missing: list[str] = []
    for project in dict.fromkeys(name.distribution for name in names.values()):
        listed = published_files(project, network)
        wheels = {path: name for path, name in names.items() if name.distribution == project}
        released = list(wheels.values())
        for path, name in wheels.items():
            old = predecessor(name, released, listed)
            pairs.append((download(old, cache, network) if old else None, path))
        missing += (old.file.name for old in missing_files(released, project in sdists, listed))
    return pairs, sorted(missing)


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
