"""Flags, made from the settings model and kept in the order in which they were given."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from tfbuild.cache import Cache, default_root
from tfbuild.cli.progress import progress
from tfbuild.platforms import CPUS
from tfbuild.project.source import open_source
from tfbuild.settings import commands
from tfbuild.settings.config import Config
from tfbuild.settings.load import load_config
from tfbuild.settings.model import Spec, specs
from tfbuild.settings.readers import CONFIG, Flag

F = TypeVar("F", bound=Callable[..., Any])
HEADINGS = {
    "matrix": "Targets",
    "build": "Building",
    "check": "Checking",
    "test": "Testing",
    "lock": "Requirements",
    "run": "This run",
    "generate": "Generated files",
}

source_argument = click.argument("source", default=".", type=click.Path(path_type=Path))
wheels_argument = click.argument(
    "wheels",
    metavar="WHEEL...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
project_option = click.option(
    "--project",
    "source",
    metavar="SOURCE",
    type=click.Path(path_type=Path),
    help="The project. Default: this folder.",
)
folders_argument = click.argument(
    "folders",
    metavar="DIR...",
    nargs=-1,
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
)
native_tests_option = click.option(
    "--native-tests",
    multiple=True,
    type=click.Choice(list(CPUS)),
    help="Its wheels must have passed on real hardware.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
only_option = click.option(
    "--only",
    multiple=True,
    metavar="PATTERN",
    help="Do only these targets; the matrix still counts the rest.",
)


class SettingOption(click.Option):
    """A setting's flag. A switch has two of them, each of which `sets` true or false."""

    def __init__(self, spec: Spec, name: str, sets: str = "", hidden: bool = False) -> None:
        self.spec = spec
        self.sets = sets
        spellings = [spec.short] if spec.short and not sets else []
        spellings += dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"])
        text = spec.help
        if isinstance(spec.default, str) and spec.default:
            text += f" Default: {spec.default}."
        super().__init__(
            [*spellings, "setting_" + name.replace("-", "_")],
            multiple=not sets,
            count=bool(sets),
            metavar=spec.metavar,
            help=text,
            expose_value=False,
            hidden=hidden,
        )


def _options(spec: Spec) -> Iterator[SettingOption]:
    if not spec.is_switch:
        yield SettingOption(spec, spec.name)
        return
    yield SettingOption(spec, spec.name, "true", hidden=spec.default)
    negated = SettingOption(spec, spec.negation, "false", hidden=not spec.default)
    negated.help = f"Do not {spec.help[0].lower()}{spec.help[1:]}"
    yield negated


class SettingsCommand(click.Command):
    """Takes the flags of the settings that bear on it, and passes them on as `flags`."""

    def __init__(self, *arguments: Any, takes: str = "", **options: Any) -> None:
        super().__init__(*arguments, **options)
        chosen = [
            spec for spec in specs().values() if commands.takes(takes or str(self.name), spec)
        ]
        chosen.append(CONFIG)
        self.params += [option for spec in chosen for option in _options(spec)]
        self.params.append(
            click.Option(["-v", "--verbose"], is_flag=True, expose_value=False, help="Say more.")
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        values, _, order = self.make_parser(ctx).parse_args(list(args))
        remaining = super().parse_args(ctx, args)
        flags = []
        for option in order:
            if isinstance(option, SettingOption):
                value = option.sets or values[str(option.name)].pop(0)
                flags.append(Flag(option.spec, value, "the command line"))
        ctx.params["flags"] = flags
        ctx.meta["verbose"] = values.get("verbose") is True
        return remaining

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for option in self.get_params(ctx):
            heading = (
                HEADINGS[option.spec.topic] if isinstance(option, SettingOption) else "Options"
            )
            if record := option.get_help_record(ctx):
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def short_help_option(*shown: tuple[str, str]) -> Callable[[F], F]:
    """Has -h list only these options, each with a few words. --help lists them all."""

    def show(ctx: click.Context, _: click.Parameter, is_given: bool) -> None:
        if not is_given or ctx.resilient_parsing:
            return
        formatter = ctx.make_formatter()
        ctx.command.format_usage(ctx, formatter)
        ctx.command.format_help_text(ctx, formatter)
        with formatter.section("Common options"):
            formatter.write_dl([*shown, ("--help", "Show all options.")])
        click.echo(formatter.getvalue(), nl=False)
        ctx.exit()

    return click.option(
        "-h",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=show,
        help="Show only the common options, and exit.",
    )


def settings_command(name: str, **options: Any) -> Callable[[Callable[..., Any]], SettingsCommand]:
    """Like click.command, with the flags of the settings that the command takes."""
    return click.command(name, cls=SettingsCommand, **options)


@contextmanager
def open_cache() -> Iterator[Cache]:
    """Opens the cache, and shows progress for as long as it is open."""
    with (
        progress(click.get_current_context().meta.get("verbose", False)),
        Cache(default_root()) as cache,
    ):
        yield cache


def config_of(path: Path, command: str, flags: Sequence[Flag], cache: Cache) -> Config:
    """For commands that heed a project's settings, but need no project."""
    source = open_source(path, cache)
    return load_config(source.root, source.pyproject, command, flags, os.environ)
