"""Proving an sdist: it must build a wheel that has all the files of the project's own."""

from collections.abc import Iterator
from pathlib import Path

from packaging.utils import parse_sdist_filename

from tfbuild import archives
from tfbuild.errors import CommandFailed, Error, abbreviate
from tfbuild.steps.action import SDIST, WHEEL, ProveSdist
from tfbuild.steps.build_space import build_space
from tfbuild.steps.call_backend import call_backend
from tfbuild.steps.context import StepContext
from tfbuild.wheels.layout import installed_path
from tfbuild.wheels.wheel import parse_name

_HINT = "add what it lacks in MANIFEST.in or the backend's settings, or pass --waive sdist"
_NIGHTLY_HINT = (
    "if the backend finds the package by the project's name, which a nightly changes, name the "
    "package in its settings; otherwise "
)


def prove_sdist(context: StepContext) -> None:
    step = context.action.step
    assert isinstance(step, ProveSdist)
    sdist = context.trees[SDIST]
    hint = (_NIGHTLY_HINT if context.action.target.settings.nightly else "") + _HINT
    with (
        build_space(context) as space,
        context.stage("build from the sdist"),
        context.services.cache.scratch() as scratch,
    ):
        try:
            made = call_backend(space, "build_wheel", sdist=archives.extract(sdist, scratch))
        except CommandFailed as failure:
            message = f"{sdist.name} cannot be built: {failure.message} [sdist]"
            raise CommandFailed(message, hint, failure.log_excerpt) from None
        wheel = made.wheel()
        _require_same_release(sdist.name, wheel.name)
        expected = set(_files(context.trees[WHEEL])) - set(map(installed_path, step.bundled))
        if lacking := sorted(expected - set(_files(wheel))):
            raise Error(f"the wheel from {sdist.name} lacks {abbreviate(lacking)} [sdist]", hint)


def _require_same_release(sdist: str, wheel: str) -> None:
    made = parse_name(wheel)
    name, version = parse_sdist_filename(sdist)
    if (made.distribution, made.version) != (name, str(version)):
        hint = "have the version come from PKG-INFO where there is no git, or pass --waive sdist"
        raise Error(f"{sdist} builds {wheel}, which pip would refuse [sdist]", hint)


def _files(wheel: Path) -> Iterator[str]:
    with archives.open_zip(wheel) as archive:
        for name in archive.namelist():
            if not name.endswith("/") and not name.partition("/")[0].endswith(".dist-info"):
                yield installed_path(name)
