"""Progress on stderr, errors and tables."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from tfbuild.util import events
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


class _Lines:
    """A line per event, for logs and pipes."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._warned: set[str] = set()
        self.lock = threading.RLock()

    def __call__(self, event: events.Event) -> None:
        line = redact(f"{event.subject}: {event.text}" if event.subject else event.text)
        with self.lock:
            if event.kind == "warning" and line not in self._warned:
                self._warned.add(line)
                self.write(click.style("warning: ", fg="yellow") + line)
            elif event.kind == "note" or (event.kind == "detail" and self._verbose):
                self.write(line)
            elif event.kind in ("begin", "progress", "end"):
                self.track(event, line)

    def write(self, line: str) -> None:
        click.echo(line, err=True)

    def track(self, event: events.Event, line: str) -> None:
        if event.kind == "begin":
            self.write(line)


class _Live(_Lines):
    """A row per running activity, shown only while there is one, so that a shell can take over."""

    def __init__(self, verbose: bool) -> None:
        super().__init__(verbose)
        self._running: dict[str, list[tuple[str, float]]] = {}
        self._live: Any = None

    def track(self, event: events.Event, line: str) -> None:
        stack = self._running.get(event.subject, [])
        if event.kind == "begin":
            stack = [*stack, (event.text, time.monotonic())]
        elif event.kind == "progress" and stack:
            _, start = stack[-1]
            stack = [*stack[:-1], (event.text, start)]
        else:
            stack = stack[:-1]
        self._running = {
            name: each for name, each in {**self._running, event.subject: stack}.items() if each
        }
        if self._running and not self._live:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._table,
                transient=True,
                refresh_per_second=10,
                redirect_stdout=False,
            )
            self._live.start()
        elif not self._running:
            self.stop()

    def write(self, line: str) -> None:
        if self._live:
            from rich.text import Text

            self._live.console.print(Text.from_ansi(line))
        else:
            super().write(line)

    def stop(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _table(self) -> Any:
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        now = time.monotonic()
        for subject, stack in self._running.items():
            text, start = stack[-1]
            spinner = Text("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(now * 10) % 10], "cyan")
            table.add_row(
                spinner, Text(subject, "bold"), Text(text), Text(f"{now - start:.0f} s", "dim")
            )
        return table


@contextmanager
def progress(verbose: bool) -> Iterator[None]:
    """Shows events on stderr: live on a terminal, else a line for each."""
    display = _Live(verbose) if sys.stderr.isatty() else _Lines(verbose)
    try:
        with events.listening(display):
            yield
    finally:
        if isinstance(display, _Live):
            display.stop()
