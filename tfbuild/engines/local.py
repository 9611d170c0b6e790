"""The engine that runs actions on this machine."""

from contextlib import ExitStack

from tfbuild.engines import objects
from tfbuild.engines.caller import Caller
from tfbuild.engines.machine import Machine
from tfbuild.engines.stores import Stores
from tfbuild.engines.trees import Trees
from tfbuild.errors import Error
from tfbuild.executors.cores import Cores
from tfbuild.proxy.replay import Replay
from tfbuild.steps.action import Action, BeforeAll, Build
from tfbuild.steps.context import Services, StepContext
from tfbuild.steps.result import Finished
from tfbuild.toolchain.pins import Pins
from tfbuild.util.once import Once


class LocalEngine(ExitStack):
    """It finds an action's trees, and lends its step the executor and the cores."""

    def __init__(
        self, machine: Machine, trees: Trees, stores: Stores, downloads: Replay, timeout: float
    ) -> None:
        super().__init__()
        self._machine = machine
        self._trees = trees
        self._stores = stores
        self._downloads = downloads
        self._timeout = timeout
        self._objects = self.enter_context(objects.ObjectFolders())
        self._once = Once()

    def run(self, action: Action, caller: Caller, before_all: Finished | None) -> Finished:
        """`before_all` is the result of the action's own."""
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
        with ExitStack() as stack:
            if caller.owner and action.step.root != "test":
                results = self._stores.of(action)
                folder = self._objects.open(results, caller.owner, action)
                context.objects = folder
                if isinstance(action.step, BeforeAll | Build):
                    stack.enter_context(
                        objects.shared_remotely(
                            results, caller.owner, action, folder, context.result
                        )
                    )
            run_step(context)
        return Finished(action, context.result, context.output)

    def _services(self) -> Services:
        machine = self._machine
        executor = machine.executor
        if lacking := executor.guarantees.lacking():
            message = f"the {executor.name} executor does not guarantee {', '.join(lacking)}"
            raise Error(message, "choose another with --executor")
        return Services(
            cache=machine.cache,
            executor=executor,
            cores=Cores(machine.jobs, machine.cache),
            own_pins=Pins(machine.cache, machine.network).of,
            downloads=self._downloads,
            timeout=self._timeout,
        )
