"""`tfbuild doctor`: whether this machine is ready to build."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich import filesize

from tfbuild import uv
from tfbuild.cache.disk import from_os_error, require_executable
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.executors.gpu import describe_gpu
from tfbuild.toolchain.solve import solve

_ROOM_FOR_A_TOOLCHAIN = 3 * 10**9


@dataclass(frozen=True)
class Check:
    """The outcome of one probe."""

    name: str
    ok: bool
    detail: str
    hint: str = ""


def run_checks(machine: Machine) -> Iterator[Check]:
    probes: dict[str, Callable[[Machine], str]] = {"machine": _machine, "cache": _cache}
    if not machine.network.offline:
        probes |= {"channel": _channel, "index": _index}
    for name, probe in (probes | {"executor": _executor, "gpu": lambda _: describe_gpu()}).items():
        try:
            yield Check(name, True, probe(machine))
        except (Error, OSError) as raised:
            error = raised if isinstance(raised, Error) else from_os_error(raised)
            yield Check(name, False, error.message, error.hint)


def _machine(machine: Machine) -> str:
    return f"Linux {machine.host}, {machine.jobs} jobs, Python {sys.version.split()[0]}"


def _cache(machine: Machine) -> str:
    require_executable(machine.cache.root)
    free = shutil.disk_usage(machine.cache.root).free
    detail = f"{machine.cache.root}, {filesize.decimal(free)} free"
    if free < _ROOM_FOR_A_TOOLCHAIN:
        room = filesize.decimal(_ROOM_FOR_A_TOOLCHAIN)
        raise Error(detail, f"a toolchain needs {room}; set TFBUILD_CACHE_DIR")
    return detail


def _channel(machine: Machine) -> str:
    for wanted in machine.layers.sandbox().sets:
        solve(wanted, machine.cache, machine.network)
    return "conda-forge answers"


def _index(machine: Machine) -> str:
    with machine.cache.scratch() as folder:
        (folder / "in.txt").write_text("packaging")
        arguments = ["compile", "in.txt", "--refresh", "--python", sys.executable]
        uv.pip(
            arguments,
            cache=machine.cache,
            network=machine.network,
            cwd=folder,
            what="reach the index",
        )
    return "the Python index answers"


def _executor(machine: Machine) -> str:
    executor = machine.executor
    starts = f"the {executor.name} executor starts"
    if executor.weakness:
        return f"{starts}. It is weaker than the sandbox: {executor.weakness}"
    return starts
