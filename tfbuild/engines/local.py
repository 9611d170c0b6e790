"""The engine that runs actions on this machine."""

from collections.abc import Sequence
from concurrent import futures
from functools import partial

from tfbuild.engines.base import Engine, Tester
from tfbuild.engines.caller import Caller
from tfbuild.engines.machine import Machine
from tfbuild.engines.objects import ObjectFolders
from tfbuild.engines.stores import Stores
from tfbuild.engines.trees import Trees
from tfbuild.errors import Error
from tfbuild.executors.base import Executor
from tfbuild.executors.cores import Cores
from tfbuild.proxy.replay import Replay
from tfbuild.steps.action import Action
from tfbuild.steps.context import Services, StepContext
from tfbuild.steps.result import Finished
from tfbuild.toolchain.pins import Pins
from tfbuild.toolchain.root import Root
from tfbuild.util.background import in_thread
from tfbuild.util.digests import digest
from tfbuild.util.once import Once


class LocalEngine(Engine):
    """It finds an action's trees, and lends its step the executor and the cores."""

    def __init__(
        self, machine: Machine, trees: Trees, stores: Stores, downloads: Replay, timeout: float
    ) -> None:
        super().__init__()
        self._machine = machine
        self._trees = trees
        self._downloads = downloads
        self._timeout = timeout
        self._objects = self.enter_context(ObjectFolders(stores))
        self._once = Once()

    def run(self, action: Action, caller: Caller, before_all: Finished | None) -> Finished:
        # A run that reuses all of its results does not pay for importing the steps.
        from tfbuild.steps.run import run_step

        context = StepContext(
            action=action,
            optional_source=self._trees.source(action.source) if action.source else None,
            services=self._once("services", self._services),
            trees={role: self._trees.path(key) for role, key in action.trees.items()},
            before_all=before_all,
            subject=caller.subject,
            log=caller.log,
            output=self._machine.cache.folder(),
        )
        with self._objects.lend(action, caller.owner) as loan:
            context.objects = loan.folder if loan else None
            run_step(context)
            if loan:
                loan.is_complete = context.result.is_success
        return Finished(action, context.result, context.output)

    def expect(self, roots: Sequence[Root]) -> None:
        """Starts on the layers that the cache lacks. The step that needs one reports any error."""
        cache = self._machine.cache
        for root in roots:
            if not all(cache.has("layers", layer.key) for layer in root.layers):
                self._once(root.key, partial(self._start_preparing, root))

    def _start_preparing(self, root: Root) -> None:
        preparing = in_thread(lambda: self._machine.executor.prepare(root))
        self.callback(futures.wait, [preparing])

    def targets_at_once(self) -> int:
        """Compilers and tests queue for the cores, so one more than cores keeps them all busy."""
        jobs = self._machine.jobs
        return jobs + 1 if jobs > 1 else 1

    def testers(self, *, with_gpus: bool) -> set[Tester]:
        gpu = self._machine.gpu if with_gpus else None
        return {Tester(self._machine.host, digest(gpu) if gpu else "")}

    def executor_name(self) -> str | None:
        return self._machine.executor_name

    def _services(self) -> Services:
        machine = self._machine
        cores = Cores.create(machine.jobs, machine.memory, machine.cache.folder())
        return services_of(machine, cores, self._downloads, self._timeout)


def fit_executor(machine: Machine) -> Executor:
    """Raises Error if the machine has no executor that is fit for steps."""
    executor = machine.executor
    if lacking := executor.guarantees.lacking():
        message = f"the {executor.name} executor does not guarantee {', '.join(lacking)}"
        raise Error(message, "choose another with --executor")
    return executor


def services_of(machine: Machine, cores: Cores, downloads: Replay, timeout: float) -> Services:
    return Services(
        cache=machine.cache,
        executor=fit_executor(machine),
        cores=cores,
        own_pins=Pins(machine.cache, machine.network).of,
        downloads=downloads,
        timeout=timeout,
    )
