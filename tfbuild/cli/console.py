"""Errors and tables."""

from collections.abc import Sequence

import click

from tfbuild.util.redaction import redact

_LONGEST_LINE = 2000


def show_error(message: str, hint: str = "", *more: str) -> None:
    """Prints an error, further lines and a hint, with credentials hidden."""
    # A message may quote its input, which can be of any size.
    message = "\n  ".join(map(_shortened, redact(message).split("\n")))
    hint = _shortened(redact(hint))
    lines = [click.style("error: ", fg="red", bold=True) + message]
    lines += [f"  {redact(line)}" for line in more if line]
    if hint:
        lines.append(f"  {click.style('hint:', fg='cyan')} {hint}")
    click.echo("\n".join(lines), err=True)


def _shortened(line: str) -> str:
    half = _LONGEST_LINE // 2
    return line if len(line) <= _LONGEST_LINE else f"{line[:half]} ... {line[-half:]}"


def show_table(rows: Sequence[Sequence[str]], *, err: bool = False) -> None:
    """The first row is the heading."""
    widths = [
        max(len(click.unstyle(cell)) for cell in column) for column in zip(*rows, strict=True)
    ]
    for number, row in enumerate(rows):
        padded = (
            cell + " " * (width - len(click.unstyle(cell)))
            for cell, width in zip(row, widths, strict=True)
        )
        line = "  ".join(padded).rstrip()
        click.echo(click.style(line, bold=True) if number == 0 else line, err=err)
