"""The command line: the only code that prints or exits. Commands load when they are called."""

import gc
import importlib
import io
import os
import sys

import click

import tfbuild

COMMANDS = {
    "wheel": "Build, repair, verify and test wheels.",
    "test": "Test wheels in the bare root.",
    "verify": "Check wheels for anything that would break them.",
    "diff": "Show what users gain and lose between two wheels.",
    "run": "Run a command or a shell in a build root.",
    "lock": "Pin requirements and the toolchain.",
    "rebuild": "Build a manifest's wheels again, and compare.",
    "init": "Set a project up: settings, locks and generated files.",
    "configure": "Choose what this checkout builds by default.",
    "config": "Show each setting and where it came from.",
    "generate": "Write Dockerfiles, a bazelrc and workflows.",
    "image": "Build, push and pin the container images.",
    "publish": "Upload a complete, tested set of wheels.",
    "report": "Merge runs into JUnit, Markdown and HTML reports.",
    "cache": "Show or prune the cache.",
    "doctor": "Check that this machine can build.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"tfbuild.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(tfbuild.__version__, prog_name="tfbuild")
def root() -> None:
    """Hermetic, reproducible, tested manylinux wheels.

    Example: tfbuild wheel --py 3.11
    """


def _status() -> int:
    from tfbuild.cli import interrupts
    from tfbuild.errors import Cancelled

    try:
        interrupts.install()
        return int(root.main(prog_name="tfbuild", standalone_mode=False) or 0)
    except (click.Abort, KeyboardInterrupt, Cancelled):
        click.echo("interrupted", err=True)
        return interrupts.STATUS
    except Exception as error:
        from tfbuild.cli.failure import report

        return report(error)


def main() -> None:
    from tfbuild.util.cleanup import at_exit

    # Start-up makes many objects and no garbage.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that are not UTF-8
    status = _status()
    try:
        at_exit.close()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # rattler's threads can crash an interpreter that is shutting down.
        os._exit(status)
