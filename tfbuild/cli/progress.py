"""Progress on stderr: live on a terminal, and otherwise a line at a time."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import click

from tfbuild.util import events
from tfbuild.util.redaction import redact

_QUIET_SECONDS = 30.0
_LONGEST_OUTPUT = 200  # characters


@dataclass
class _Activity:
    text: str
    start: float = field(default_factory=time.monotonic)
    shown: float = field(default_factory=time.monotonic)  # when a line last told of it
    output: str = ""  # its command's latest line


class _Display:
    """Writes notes and warnings, and knows what is running."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self._warned: set[str] = set()
        self._stacks: dict[str, list[_Activity]] = {}  # by subject
        self.lock = threading.RLock()

    def __call__(self, event: events.Event) -> None:
        if event.kind == "output":
            self._take_output(event)
            return
        line = redact(f"{event.subject}: {event.text}" if event.subject else event.text)
        with self.lock:
            if event.kind == "warning" and line not in self._warned:
                self._warned.add(line)
                self.write(click.style("warning: ", fg="yellow") + line)
            elif event.kind == "note" or (event.kind == "detail" and self._verbose):
                self.write(line)
            elif event.kind in ("begin", "progress", "end"):
                self._track(event)
                self.changed(event, line)

    def _take_output(self, event: events.Event) -> None:
        shown = event.text if self._verbose else event.text.rpartition("\n")[2]
        lines = redact(shown).split("\n")
        with self.lock:
            if self._verbose:
                self.write("\n".join(f"{event.subject}| {line}" for line in lines))
            if stack := self._stacks.get(event.subject):
                stack[-1].output = lines[-1].strip()[:_LONGEST_OUTPUT]

    def _track(self, event: events.Event) -> None:
        stack = self._stacks.setdefault(event.subject, [])
        if event.kind == "begin":
            stack.append(_Activity(event.text))
        elif stack and event.kind == "progress":
            stack[-1].text = event.text
        elif stack:
            stack.pop()

    def running(self) -> dict[str, _Activity]:
        """Each subject's innermost activity. It takes no lock, as rich calls it with its own."""
        stacks = list(self._stacks.items())
        return {subject: activity for subject, stack in stacks for activity in stack[-1:]}

    def write(self, line: str) -> None:
        click.echo(line, err=True)

    def changed(self, event: events.Event, line: str) -> None:
        """An activity has begun, moved on or ended."""

    def stop(self) -> None:
        """There will be no more events."""


class _Lines(_Display):
    """For logs and pipes: a line when an activity begins, and another whenever it has been long."""

    def __init__(self, verbose: bool, quiet_seconds: float) -> None:
        super().__init__(verbose)
        self._quiet_seconds = quiet_seconds
        self._stopped = threading.Event()
        threading.Thread(target=self._show_life, daemon=True).start()

    def changed(self, event: events.Event, line: str) -> None:
        if event.kind == "begin":
            self.write(line)

    def stop(self) -> None:
        self._stopped.set()

    def _show_life(self) -> None:
        while not self._stopped.wait(self._quiet_seconds / 10):
            now = time.monotonic()
            with self.lock:
                for subject, activity in self.running().items():
                    if now - activity.shown >= self._quiet_seconds:
                        activity.shown = now
                        line = redact(f"{subject}: {activity.text}, {now - activity.start:.0f} s")
                        self.write(f"{line}: {activity.output}" if activity.output else line)


class _Live(_Display):
    """A row per running activity, shown only while there is one, so that a shell can take over."""

    def __init__(self, verbose: bool) -> None:
        super().__init__(verbose)
        self._live: Any = None

    def changed(self, event: events.Event, line: str) -> None:
        if not self.running():
            self.stop()
        elif not self._live:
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

        table = Table.grid(padding=(0, 2), expand=True)
        for ratio in (None, None, None, None, 1):  # the output gets the room that is left
            table.add_column(no_wrap=True, ratio=ratio)
        now = time.monotonic()
        for subject, activity in self.running().items():
            table.add_row(
                Text("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(now * 10) % 10], "cyan"),
                Text(subject, "bold"),
                Text(activity.text),
                Text(f"{now - activity.start:.0f} s", "dim"),
                Text(activity.output, "dim"),
            )
        return table


@contextmanager
def progress(verbose: bool, quiet_seconds: float = _QUIET_SECONDS) -> Iterator[None]:
    """Shows the block's events. With `verbose`, also details and all that commands print."""
    display = _Live(verbose) if sys.stderr.isatty() else _Lines(verbose, quiet_seconds)
    try:
        with events.listening(display):
            yield
    finally:
        display.stop()
