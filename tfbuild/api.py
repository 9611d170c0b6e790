"""tfbuild for Python programs: `tfbuild.build` and `tfbuild.verify`."""

import logging
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfbuild.cache import Cache, default_root
from tfbuild.cache.disk import from_os_error
from tfbuild.driver.manifest import Manifest
from tfbuild.driver.request import open_request
from tfbuild.driver.verify import verify_wheels
from tfbuild.driver.wheels import build_wheels, checked_targets
from tfbuild.errors import Error, UsageError, nearest
from tfbuild.project.source import read_pyproject
from tfbuild.settings import commands
from tfbuild.settings.load import load_config
from tfbuild.settings.model import specs
from tfbuild.settings.readers import CONFIG, Flag
from tfbuild.util import events, process
from tfbuild.util.redaction import redact
from tfbuild.wheels.findings import Finding

__all__ = ["Finding", "Manifest", "build", "verify"]

StrPath = str | os.PathLike[str]
Value = bool | int | StrPath | Sequence[StrPath] | Mapping[str, str]

_LEVELS = {"warning": logging.WARNING, "note": logging.INFO, "begin": logging.INFO}
_logger = logging.getLogger("tfbuild")
# Cancelling stops every process that tfbuild has started, so calls take turns.
_turn = threading.Lock()


def build(project: StrPath = ".", *, only: str | Sequence[str] = (), **settings: Value) -> Manifest:
    """Does what `tfbuild wheel` does, for a project's folder or an sdist.

    A target that fails has its `failure` in the manifest. Raises Error if no target could start.
    """
    flags = _flags("wheel", settings)
    with _call() as cache:
        request = open_request(Path(project), "wheel", flags, cache)
        targets = checked_targets(request, [only] if isinstance(only, str) else only)
        return build_wheels(request, targets)


def verify(wheel: StrPath, **settings: Value) -> list[Finding]:
    """What `tfbuild verify` finds. The wheel is sound if no finding's severity is "error"."""
    path = Path(wheel)
    flags = _flags("verify", settings)
    if not path.is_file():
        raise UsageError(f"{path} is not a file", "name a wheel")
    with _call() as cache:
        here = Path.cwd()
        config = load_config(here, read_pyproject(here), "verify", flags, os.environ)
        return verify_wheels([path], config.resolve(), flags, cache)[path]


@contextmanager
def _call() -> Iterator[Cache]:
    with _turn, events.listening(_log):
        process.resume()
        try:
            with Cache(default_root()) as cache:
                yield cache
        except OSError as error:
            raise from_os_error(error) from error
        except Error as error:
            error.message = redact(error.message)
            error.hint = redact(error.hint)
            error.args = (error.message,)
            raise error from None


def _log(event: events.Event) -> None:
    if event.kind in ("progress", "output", "end", "received"):
        return
    text = f"{event.subject}: {event.text}" if event.subject else event.text
    _logger.log(_LEVELS.get(event.kind, logging.DEBUG), "%s", redact(text))


def _flags(command: str, settings: Mapping[str, Value]) -> list[Flag]:
    """The keywords count as flags do: above the variables and the project's files."""
    taken = [CONFIG, *(spec for spec in specs().values() if commands.takes(command, spec))]
    by_keyword = {spec.attribute: spec for spec in taken}
    flags = []
    for keyword, value in settings.items():
        if keyword not in by_keyword:
            hint = nearest(keyword, by_keyword) or f"see `tfbuild {command} --help`"
            raise UsageError(f"unknown setting {keyword}", hint)
        flags += [Flag(by_keyword[keyword], text, "the call") for text in _texts(keyword, value)]
    return flags


def _texts(keyword: str, value: object) -> list[str]:
    """The value of each occurrence of the flag."""
    if isinstance(value, bool):
        return [str(value).lower()]
    if isinstance(value, int):
        return [str(value)]
    if isinstance(value, str | os.PathLike):
        return [os.fsdecode(value)]
    if isinstance(value, Mapping):
        return [f"{key}={text}" for key, item in value.items() for text in _texts(keyword, item)]
    if isinstance(value, Sequence):
        return [text for item in value for text in _texts(keyword, item)] or [""]
    # A float would turn Python 3.10 into 3.1.
    raise UsageError(f"{keyword}: cannot take {value!r}", "write it as text")
