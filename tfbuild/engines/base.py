"""What all engines share."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from tfbuild.engines.caller import Caller
from tfbuild.steps.action import Action
from tfbuild.steps.result import Finished
from tfbuild.toolchain.root import Root


class Tester(NamedTuple):
    """A kind of machine that tests can run on."""

    host: str  # its architecture
    gpu: str  # a digest of its GPU; empty for none


class Engine(ExitStack):
    """Runs actions, on this machine or on others."""

    @abstractmethod
    def run(self, action: Action, caller: Caller, before_all: Finished | None) -> Finished:
        """`before_all` is the result of the action's own."""

    def expect(self, roots: Sequence[Root]) -> None:
        """Steps in these roots are about to run, in this order."""

    @abstractmethod
    def targets_at_once(self) -> int:
        """How many targets keep it busy."""

    @abstractmethod
    def testers(self, *, with_gpus: bool) -> set[Tester]:
        """Unless it is asked `with_gpus`, it need not look for one."""

    @abstractmethod
    def executor_name(self) -> str | None:
        """None if no step has needed an executor."""
