"""`tfbuild run`."""

from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.failed_shell import run_in_failed
from tfbuild.driver.request import open_request
from tfbuild.driver.retest import open_for_wheels
from tfbuild.driver.shell import run_in_build_root, run_in_test_root
from tfbuild.errors import UsageError
from tfbuild.settings.readers import Flag
from tfbuild.util import events


@options.settings_command("run", context_settings={"allow_interspersed_args": False})
@click.argument("argv", metavar="[--] COMMAND...", nargs=-1)
@options.project_option
@options.only_option
@click.option(
    "--wheel",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use the test root, with this wheel.",
)
@click.option("--failed", is_flag=True, help="Use the tree that the last run's failed step left.")
def command(
    argv: tuple[str, ...],
    source: Path | None,
    only: tuple[str, ...],
    wheel: Path | None,
    failed: bool,
    flags: list[Flag],
) -> int:
    """Run COMMAND (default: bash) in a copy of the project, in each target's build root.

    Without --py it uses one Python. With -o, what it leaves in /output is copied there.

    Example: tfbuild run --py 3.11 -- gcc --version
    """
    argv = argv or ("bash",)
    given = {flag.spec.name for flag in flags}
    if failed and wheel:
        raise UsageError("--failed has the failed step's own wheel", "drop --wheel")
    with options.open_cache() as cache:
        if wheel:
            run, jobs = open_for_wheels("run", [wheel], source, flags, cache)
            with run:
                return run_in_test_root(next(iter(jobs)), argv, wheel)
        request = open_request(source or Path(), "run", flags, cache)
        if failed:
            return run_in_failed(request, only, request.settings.py if "py" in given else (), argv)
        targets = request.targets(only)
        if "py" not in given and not only:
            targets = [target for target in targets if target.python == targets[0].python]
        with request.start(targets) as run:
            output = run.output if "output-dir" in given else None
            for target in targets:
                if len(targets) > 1:
                    events.note(" ".join(argv), target.id)
                if status := run_in_build_root(request.job(run, target), argv, output):
                    return status
    return 0
