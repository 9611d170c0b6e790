"""Picking the executor that the settings ask for."""

from collections.abc import Callable

from tfbuild.errors import Error
from tfbuild.executors.base import Executor
from tfbuild.executors.sandbox import Sandbox, SandboxDenied
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.store import Store
from tfbuild.util import events


def choose_executor(
    name: str, store: Store, layers: Layers, docker: Callable[[], Executor]
) -> Executor:
    """`auto` is the sandbox, or Docker where the machine denies the sandbox."""
    if name == "docker":
        return docker()
    try:
        return Sandbox(store, layers.sandbox())
    except SandboxDenied as denied:
        if name == "sandbox":
            raise
        try:
            fallback = docker()
        except Error:
            raise SandboxDenied(
                f"{denied.message}; Docker does not answer either", denied.hint
            ) from None
    events.note("this machine denies the sandbox; using Docker")
    return fallback
