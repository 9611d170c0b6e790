"""Installing the wheel in the tests' venv."""

import csv
import shutil
from configparser import Error as ConfigError
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile

from tfbuild.errors import Error
from tfbuild.steps.workspace.workspace import Workspace
from tfbuild.toolchain.paths import INTERPRETER
from tfbuild.wheels.wheel import Wheel

_INSIDE = Path(__file__).with_name("inside")


def install(wheel: Wheel, space: Workspace) -> None:
    site = space.venv / space.target.python.site_packages
    site.mkdir(parents=True)
    folders = {"purelib": site, "platlib": site, "scripts": space.venv / "bin", "data": space.venv}
    folders["headers"] = space.venv / "include" / wheel.name.distribution
    scheme = {name: str(folder) for name, folder in folders.items()}
    try:
        with WheelFile.open(wheel.path) as source:
            installer.install(source, SchemeDictionaryDestination(scheme, INTERPRETER, "posix"), {})
    except (
        InstallerError,
        ValueError,
        KeyError,
        AssertionError,
        FileExistsError,
        ConfigError,
        csv.Error,
    ) as error:
        raise Error(
            f"{wheel.path.name} cannot be installed: {error}", "see `tfbuild verify`"
        ) from None
    names = sorted(wheel.top_level_names - {"test", "tests"})
    shutil.copyfile(_INSIDE / "wheel_first.py", site / "_tfbuild_wheel_first.py")
    shutil.copyfile(_INSIDE / "time_zones.py", site / "_tfbuild_time_zones.py")
    (site / "tfbuild.pth").write_text(
        f"import _tfbuild_time_zones, _tfbuild_wheel_first as hook; hook.install({names!a})\n"
    )
