import os
from collections.abc import Sequence
from pathlib import Path

from tfbuild import events
from tfbuild.backend.session import Session
from tfbuild.cache import Cache
from tfbuild.cli import options
from tfbuild.cli.summary import conclude
from tfbuild.locks.folder import LockFolder
from tfbuild.pipeline.given import targets_of, test_wheels
from tfbuild.pipeline.request import check_waivers, open_request
from tfbuild.plan import Target
from tfbuild.platforms import host_arch
from tfbuild.settings.load import load_config
from tfbuild.settings.readers import Flag
from tfbuild.wheels.wheel import parse_name


@options.settings_command("test")
@options.wheels_argument
@options.project_option
@options.json_option
def command(wheels: tuple[Path, ...], source: Path | None, as_json: bool, flags: list[Flag]) -> int:
    """Install each WHEEL in the bare root, import its modules and run the test command.

    Example: tfbuild test wheelhouse/*.whl
    """
    with options.working() as cache:
        session, locks, pairs = open_for_wheels("test", wheels, source, flags, cache)
        with session:
            manifest = test_wheels(session, locks, pairs)
    return conclude(manifest, session.output, source, flags, as_json)


def open_for_wheels(
    name: str, wheels: Sequence[Path], source: Path | None, flags: list[Flag], cache: Cache
) -> tuple[Session, LockFolder | None, list[tuple[Path, Target]]]:
    """The project in the current folder lends its settings only to wheels of its own."""
    is_project = any(map(os.path.isfile, ("pyproject.toml", "setup.py")))
    request = open_request(source or Path(), name, flags, cache) if source or is_project else None
    if (
        request
        and not source
        and not all(request.project.name in parse_name(each.name).distribution for each in wheels)
    ):
        events.note(f"not using the settings of {request.project.name}; `--project .` would")
        request = None
    config = (
        request.config if request else load_config(cache.run_folder, {}, name, flags, os.environ)
    )
    check_waivers(config.resolve())
    pairs = [
        (wheel, target) for wheel in wheels for target in targets_of(wheel, config, host_arch())
    ]
    if request:
        return request.session([target for _, target in pairs]), request.locks, pairs
    return Session(None, config.resolve(), cache), None, pairs
