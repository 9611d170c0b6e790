"""The jobs in which cibuildwheel builds for `other-platforms`."""

import shlex
from collections.abc import Iterator, Sequence

from tfbuild.driver.request import Request
from tfbuild.generate.runners import HOSTED, Row
from tfbuild.plan import Target
from tfbuild.project.source import read_pyproject

_RUNNERS = {"macos": "macos-15", "windows": "windows-2025"}


def rows(request: Request, targets: Sequence[Target]) -> Iterator[Row]:
    """They build for the Pythons that tfbuild does."""
    for name in request.settings.other_platforms:
        if name in _RUNNERS:
            yield {"name": name, "runner": _RUNNERS[name], "build": _selection(targets, "*")}
            continue
        for arch in dict.fromkeys(target.platform.arch for target in targets):
            build = _selection(targets, f"musllinux_{arch}")
            yield {"name": f"musllinux_{arch}", "runner": HOSTED[arch], "build": build}


def _selection(targets: Sequence[Target], platform: str) -> str:
    return " ".join(dict.fromkeys(f"{target.python.abi}-{platform}" for target in targets))


def command(request: Request) -> str:
    return f"python -m cibuildwheel --output-dir wheelhouse {shlex.quote(request.settings.package)}"


def variables(request: Request) -> dict[str, str]:
    """tfbuild's tests, unless cibuildwheel's own settings have some."""
    settings = request.settings
    theirs = read_pyproject(request.project.folder).get("tool", {}).get("cibuildwheel")
    if not settings.test_command or "test-command" in str(theirs):
        return {}
    values = {
        "CIBW_TEST_COMMAND": settings.test_command,
        "CIBW_TEST_REQUIRES": shlex.join(settings.test_requires),
        "CIBW_TEST_EXTRAS": ",".join(settings.test_extras),
        "CIBW_TEST_GROUPS": " ".join(settings.test_groups),
        "CIBW_TEST_SOURCES": shlex.join(settings.test_sources),
        "CIBW_BEFORE_TEST": settings.before_test,
    }
    return {name: value for name, value in values.items() if value}
