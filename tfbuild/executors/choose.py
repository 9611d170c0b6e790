"""Picking the executor that the settings ask for."""

from collections.abc import Callable
from contextlib import suppress

from tfbuild.errors import Error
from tfbuild.executors.base import Executor
from tfbuild.executors.proot import Proot, PtraceDenied
from tfbuild.executors.sandbox import NAMESPACE_REMEDIES, Sandbox, SandboxDenied
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.store import Store
from tfbuild.util import events


def choose_executor(
    name: str, store: Store, layers: Layers, docker: Callable[[], Executor]
) -> Executor:
    """`auto` is the first that the machine allows of the sandbox, Docker and proot."""
    if name == "docker":
        return docker()
    if name == "proot":
        return Proot(store, layers.proot())
    try:
        return Sandbox(store, layers.sandbox())
    except SandboxDenied as denied:
        if name == "sandbox":
            raise
        return _without_sandbox(denied, store, layers, docker)


def _without_sandbox(
    denied: SandboxDenied, store: Store, layers: Layers, docker: Callable[[], Executor]
) -> Executor:
    with suppress(Error):
        executor = docker()
        events.note("this machine denies the sandbox; using Docker")
        return executor
    try:
        executor = Proot(store, layers.proot())
    except PtraceDenied as error:
        raise Error(
            f"no executor can start.\n{denied.message}\nDocker does not answer\n{error.message}",
            f"{error.hint}. For the sandbox, {NAMESPACE_REMEDIES}",
        ) from None
    events.note("this machine denies the sandbox, and Docker does not answer; using proot")
    return executor
