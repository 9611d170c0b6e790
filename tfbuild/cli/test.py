"""`tfbuild test`."""

from pathlib import Path

from tfbuild.cli import options
from tfbuild.cli.summary import show_summary
from tfbuild.driver.retest import open_for_wheels, test_wheels
from tfbuild.settings.readers import Flag


@options.settings_command("test")
@options.wheels_argument
@options.project_option
@options.json_option
def command(wheels: tuple[Path, ...], source: Path | None, as_json: bool, flags: list[Flag]) -> int:
    """Install each WHEEL in the bare root, import its modules and run the test command.

    Example: tfbuild test wheelhouse/*.whl
    """
    with options.open_cache() as cache:
        run, jobs = open_for_wheels("test", wheels, source, flags, cache)
        with run:
            manifest = test_wheels(run, jobs)
    return show_summary(manifest, run.output, source, flags, as_json)
