"""How a run ends: each failure with its remedy, then a table of all targets."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import click
from rich import filesize

from tfbuild.cli.console import show_error, show_table
from tfbuild.driver.manifest import Manifest, TargetResult
from tfbuild.settings.readers import Flag
from tfbuild.util.redaction import redact

_CHOSEN_BY_TARGET = ("py", "arch", "libc", "output-dir", "no-test")
_MIRRORS = ("index-url", "channel-mirror", "debian-mirror")


def show_summary(
    manifest: Manifest, output: Path, source: Path | None, flags: Sequence[Flag], as_json: bool
) -> int:
    """Prints the failures and the table. Returns the exit status."""
    failures = [(result, result.failure) for result in manifest.targets if result.failure]
    for result, failure in failures:
        details = [f"| {line}" for line in failure.log_tail.splitlines()]
        if result.stages:
            details.append(f"log: {_shown(output / str(result.log))}")
        if failure.log_tail:
            details.append(f"shell: {_shell_command(result, output, source, flags)}")
        elif failure.kept_wheel:
            details.append(f"wheel: {_shown(output / failure.kept_wheel)}")
        if failure.kept_step:
            project = ["--project", str(source)] if source and source != Path() else []
            words = ["tfbuild", "run", *project, "--failed", "--only", result.id]
            details.append(f"what it left: {shlex.join(words)}")
        show_error(f"{result.id}: {failure.message}", failure.hint, *details)
    show_table(
        [("target", "wheel", "size", "time", "tests"), *map(_row, manifest.targets)], err=as_json
    )
    if as_json:
        click.echo(manifest.to_json(), nl=False)
    return min((failure.exit_status for _, failure in failures), default=0)


def _shown(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)


def _row(result: TargetResult) -> tuple[str, ...]:
    size = filesize.decimal(result.build.size) if result.build and result.wheel else "-"
    cached = result.build and result.build.reused
    time = f"{result.seconds:.1f} s" + (" (cached)" if cached else "")
    colour = {"failed": "red", "passed": "green"}.get(result.status, "yellow")
    return result.id, result.wheel or "-", size, time, click.style(result.verdict(), fg=colour)


def _shell_command(
    result: TargetResult, output: Path, source: Path | None, flags: Sequence[Flag]
) -> str:
    words = ["tfbuild", "run", *(["--project", str(source)] if source and source != Path() else [])]
    if result.failure and result.failure.kept_wheel:
        words += ["--wheel", _shown(output / result.failure.kept_wheel)]
    words += ["--py", result.python, "--arch", result.arch]
    if result.libc != "glibc":
        words += ["--libc", result.libc]
    for flag in flags:
        if flag.spec.name in _CHOSEN_BY_TARGET or flag.spec.name in _MIRRORS:
            continue
        if flag.spec.is_switch:
            words.append(f"--{flag.spec.name if flag.value == 'true' else flag.spec.negation}")
        elif flag.spec.name in ("action_env", "environment") and redact(flag.value) != flag.value:
            passing = "action_env" if flag.spec.name == "action_env" else "environment-pass"
            words.append(f"--{passing}={flag.value.partition('=')[0]}")
        else:
            words.append(f"--{flag.spec.name}={redact(flag.value)}")
    return shlex.join([*words, *(["--only", result.id] if result.variant else []), "--", "bash"])
