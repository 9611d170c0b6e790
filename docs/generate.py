"""Writes the manual's references from the code. With --check, only compares."""

import json
import sys
from collections import Counter
from pathlib import Path

import click

from supported import with_tables
from tfbuild.cli import root
from tfbuild.cli.options import HEADINGS, SettingOption
from tfbuild.files import write_together
from tfbuild.settings.model import Spec, specs
from tfbuild.settings.reference import schema
from tfbuild.wheels.findings import CHECKS

COMMON = ("h", "verbose")
NOTE = "<!-- Written by `make generate`. -->"
SHARED_FROM = 4  # commands that have an option before it is described only once
COMMANDS_INTRODUCTION = """\
Exit status: 0 done; 1 a build, check or test failed, or `--check` found drift; 2 bad usage or
settings; 130 interrupted. stdout is data, and stderr is progress.

A command also has a flag for each [setting](all-settings.md) that bears on it, which its `--help`
lists. `-v` says more. Several commands share these options:"""

Option = tuple[str, str]  # its flag and its meaning


def setting_row(spec: Spec) -> str:
    default = f"`{json.dumps(spec.kind.show(spec.default))}`" if spec.default else ""
    value = "switch" if spec.is_switch else f"`{spec.metavar}`"
    if spec.kind.repeats and not spec.is_switch:
        value += ", a list"
    return f"| `{spec.name}` | {value} | {default} | {spec.help} |"


def settings() -> str:
    lines = [
        "# Every setting",
        "",
        NOTE,
        "",
        "[Settings](../concepts/settings.md) tells where they go.",
    ]
    for topic, heading in HEADINGS.items():
        lines += [
            "",
            f"## {heading}",
            "",
            "| setting | value | default | meaning |",
            "|" + " --- |" * 4,
        ]
        lines += [setting_row(spec) for spec in specs().values() if spec.topic == topic]
    lines += [
        "",
        "## Checks that `waive` can name",
        "",
        "| check | what must hold |",
        "| --- | --- |",
    ]
    return "\n".join([*lines, *(f"| `{name}` | {text} |" for name, text in CHECKS.items()), ""])


def contexts(
    name: str, command: click.Command, parent: click.Context | None
) -> list[click.Context]:
    """One for each command, with groups replaced by their members."""
    context = click.Context(command, parent, name)
    if not isinstance(command, click.Group):
        return [context]
    found = []
    for member_name in command.list_commands(context):
        if member := command.get_command(context, member_name):
            found += contexts(member_name, member, context)
    return found


def own_options(context: click.Context) -> list[Option]:
    """Those that are not settings."""
    records = (
        option.get_help_record(context)
        for option in context.command.params
        if isinstance(option, click.Option)
        and not isinstance(option, SettingOption)
        and option.name not in COMMON
    )
    # click ends the meaning with a number's range, as in "  [x>=0]".
    return [(flag, meaning.partition("  [x")[0]) for flag, meaning in filter(None, records)]


def option_lines(options: list[Option]) -> list[str]:
    return [f"- `{flag}`: {meaning}" for flag, meaning in options]


def command_lines(context: click.Context, shared: list[Option]) -> list[str]:
    command = context.command
    usage = " ".join(command.collect_usage_pieces(context)[1:])  # without [OPTIONS]
    *text, example = (" ".join(part.split()) for part in (command.help or "").strip().split("\n\n"))
    example = example.removeprefix("Example: ")
    description = " ".join([f"`{usage}`:", *text] if usage else text)
    lines = ["", f"## {context.command_path}", "", description]
    if example != context.command_path:
        lines += ["", "```sh", example, "```"]
    options = own_options(context)
    items = option_lines([option for option in options if option not in shared])
    if flags := [f"`{flag.split()[0]}`" for flag, meaning in options if (flag, meaning) in shared]:
        items.append(f"- {', '.join(flags)}")
    return [*lines, "", *items] if items else lines


def commands() -> str:
    every = contexts("tfbuild", root, None)
    uses = Counter(option for context in every for option in own_options(context))
    shared = [option for option, count in uses.items() if count >= SHARED_FROM]
    lines = ["# Every command", "", NOTE, "", COMMANDS_INTRODUCTION, "", *option_lines(shared)]
    for context in every:
        lines += command_lines(context, shared)
    return "\n".join([*lines, ""])


def main() -> None:
    here = Path(__file__).parent
    supported = here / "reference/supported.md"
    pages = {
        here / "reference/all-settings.md": settings(),
        here / "reference/commands.md": commands(),
        supported: with_tables(supported.read_text()),
        here / "tfbuild.schema.json": json.dumps(schema(), indent=1) + "\n",
    }
    if "--check" not in sys.argv:
        write_together(pages)
    elif stale := [path.name for path, text in pages.items() if path.read_text() != text]:
        sys.exit(f"out of date: {', '.join(stale)}; run `make generate`")


if __name__ == "__main__":
    main()
