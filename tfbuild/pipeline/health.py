"""Whether this machine is ready to build."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tfbuild import uv
from tfbuild.backend.session import Session
from tfbuild.disk import from_os_error
from tfbuild.errors import Error
from tfbuild.executors.gpu import find_gpu
from tfbuild.sizes import format_size
from tfbuild.toolchain import sets
from tfbuild.toolchain.solve import solve

_ROOM_FOR_A_TOOLCHAIN = 3 * 10**9


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    hint: str = ""


def examine(session: Session) -> Iterator[Check]:
    probes: dict[str, Callable[[Session], str]] = {"machine": _machine, "cache": _cache}
    if not session.network.offline:
        probes |= {"channel": _channel, "index": _index}
    for name, probe in (probes | {"executor": _executor, "gpu": _gpu}).items():
        try:
            yield Check(name, True, probe(session))
        except (Error, OSError) as raised:
            error = raised if isinstance(raised, Error) else from_os_error(raised)
            yield Check(name, False, error.message, error.hint)


def _machine(session: Session) -> str:
    return f"Linux {session.host}, {session.jobs} jobs, Python {sys.version.split()[0]}"


def _cache(session: Session) -> str:
    free = shutil.disk_usage(session.cache.root).free
    detail = f"{session.cache.root}, {format_size(free)} free"
    if free < _ROOM_FOR_A_TOOLCHAIN:
        raise Error(
            detail, f"a toolchain needs {format_size(_ROOM_FOR_A_TOOLCHAIN)}; set TFBUILD_CACHE_DIR"
        )
    return detail


def _channel(session: Session) -> str:
    solve(sets.sandbox(session.host), session.cache, session.network)
    return "conda-forge answers"


def _index(session: Session) -> str:
    with session.cache.scratch() as folder:
        (folder / "in.txt").write_text("packaging")
        arguments = ["compile", "in.txt", "--refresh", "--python", sys.executable]
        uv.pip(
            arguments,
            cache=session.cache,
            network=session.network,
            cwd=folder,
            what="reach the index",
        )
    return "the Python index answers"


def _executor(session: Session) -> str:
    return f"the {session.executor.name} executor starts"


def _gpu(session: Session) -> str:
    return (
        "found; CUDA wheels are tested on it"
        if find_gpu()
        else "none; CUDA wheels are built and imported without one"
    )
