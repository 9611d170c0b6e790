"""Picking the executor that the settings ask for."""

from tfbuild.executors.base import Executor
from tfbuild.executors.sandbox import Sandbox
from tfbuild.toolchain.layers import Layers
from tfbuild.toolchain.store import Store


def choose_executor(store: Store, layers: Layers) -> Executor:
    return Sandbox(store, layers.sandbox())
