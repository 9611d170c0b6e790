"""`tfbuild report`."""

import json
from pathlib import Path

import click

from tfbuild.cli import options
from tfbuild.driver.manifest import FOLDER
from tfbuild.errors import UsageError
from tfbuild.release.report import Report
from tfbuild.release.runs import Problem, read_release


@click.command("report")
@options.folders_argument
@click.option(
    "-o",
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"Default: the first DIR's {FOLDER}/report.",
)
@options.native_tests_option
@click.option(
    "--jobs",
    default="{}",
    metavar="JSON",
    help="GitHub's `needs`; a job that did not succeed is a failure.",
)
@click.option(
    "--partial",
    is_flag=True,
    help="Expect only the targets that the runs began, not the whole matrix.",
)
def command(
    folders: tuple[Path, ...],
    output_dir: Path | None,
    native_tests: tuple[str, ...],
    jobs: str,
    partial: bool,
) -> int:
    """Merge the runs under each DIR into junit.xml, summary.md and report.html.

    It prints the summary, and exits 1 unless everything passed.

    Example: tfbuild report wheelhouse -o report
    """
    release = read_release(folders, native_tests, partial=partial)
    report = Report(release, release.problems() + _failed_jobs(jobs))
    output = output_dir or folders[0] / FOLDER / "report"
    report.write(output)
    click.echo(report.markdown(), nl=False)
    click.echo(f"wrote {output / 'report.html'}", err=True)
    return 1 if report.problems else 0


def _failed_jobs(text: str) -> list[Problem]:
    try:
        results = {name: job["result"] for name, job in json.loads(text).items()}
    except (ValueError, AttributeError, LookupError, TypeError):
        raise UsageError(
            "--jobs is not a table of jobs and results", "pass toJSON(needs)"
        ) from None
    return [
        Problem(f"job {name}", f"a job ended as {result}")
        for name, result in results.items()
        if result != "success"
    ]
