"""Writes the manual's references from the code. With --check, only compares."""

import json
import sys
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


def command_lines(name: str, command: click.Command, parent: click.Context | None) -> list[str]:
    context = click.Context(command, parent, name)
    if isinstance(command, click.Group):
        children = (
            (each, command.get_command(context, each)) for each in command.list_commands(context)
        )
        return [
            line
            for each, child in children
            if child
            for line in command_lines(each, child, context)
        ]
    usage = " ".join(command.collect_usage_pieces(context)[1:])  # without [OPTIONS]
    *text, example = (" ".join(part.split()) for part in (command.help or "").strip().split("\n\n"))
    lines = [
        "",
        f"## {context.command_path}",
        "",
        " ".join([f"`{usage}`:", *text] if usage else text),
        "",
        "```sh",
        example.removeprefix("Example: "),
        "```",
        "",
    ]
    options = (each for each in command.params if isinstance(each, click.Option))
    own = (
        each for each in options if not isinstance(each, SettingOption) and each.name not in COMMON
    )
    lines += [
        f"- `{flag}`: {meaning}"
        for flag, meaning in filter(None, (each.get_help_record(context) for each in own))
    ]
    return lines


def commands() -> str:
    status = "Exit status: 0 done; 1 a build, check or test failed, or `--check` found drift; "
    status += "2 bad usage or settings; 130 interrupted. stdout is data, and stderr is progress."
    status += "\nA command also has a flag for each [setting](all-settings.md) that bears on it, "
    status += "which its `--help` lists. `-v` says more."
    return (
        "\n".join(
            ["# Every command", "", NOTE, "", status, *command_lines("tfbuild", root, None)]
        ).rstrip()
        + "\n"
    )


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
