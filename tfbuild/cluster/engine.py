"""The engine that runs actions on a cluster's workers."""

import uuid
from concurrent import futures
from functools import partial

from distributed import Security

from tfbuild.cluster import credentials
from tfbuild.cluster.address import TLS_HINT, is_private
from tfbuild.cluster.connection import Connection, WorkerLost, silence_dask
from tfbuild.cluster.listings import Damaged, Listing
from tfbuild.cluster.messages import RunFacts, StepOrder, Worker
from tfbuild.cluster.objects import UsedObjects
from tfbuild.cluster.remote_step import RemoteStep
from tfbuild.cluster.shipping import Shipping
from tfbuild.cluster.version import identity
from tfbuild.cluster.worker import calls
from tfbuild.cluster.workers import SAME_VERSION_HINT, Workers
from tfbuild.engines.base import Engine, Tester
from tfbuild.engines.caller import Caller
from tfbuild.engines.machine import Machine
from tfbuild.engines.objects import ObjectFolders
from tfbuild.engines.stores import Stores
from tfbuild.engines.trees import Trees
from tfbuild.errors import Error, UsageError
from tfbuild.proxy.replay import Replay
from tfbuild.settings.model import Settings
from tfbuild.steps.action import Action
from tfbuild.steps.result import Finished
from tfbuild.util import events
from tfbuild.util.background import in_thread
from tfbuild.util.digests import digest
from tfbuild.util.serialize import to_json

_MAX_WORKERS_TRIED = 4  # a step that ends its worker must not go on to end them all
_MAX_JOBS = 512
_FAREWELL_SECONDS = 1.0


class ClusterEngine(Engine):
    """It sends each step all that it needs but its layers, and brings its result back."""

    def __init__(
        self, machine: Machine, trees: Trees, stores: Stores, downloads: Replay, settings: Settings
    ) -> None:
        """Raises Error unless the cluster has a worker that can build for this machine."""
        super().__init__()
        self._machine = machine
        self._trees = trees
        self._stores = stores
        self._downloads = downloads
        self._timeout = settings.timeout
        self._executors: set[str] = set()
        network = credentials.public_network(machine.network)
        self._run = RunFacts(uuid.uuid4().hex, settings.executor, network)
        silence_dask()
        self._connection = Connection(settings.cluster, _security_for(settings.cluster))
        self._workers = Workers(self._connection, self._run)
        self._shipping = Shipping(self._connection, self._run, trees)
        self._objects = self.enter_context(ObjectFolders(stores))
        self.callback(self._disconnect)
        try:
            _check_scheduler(self._connection)
            self._workers.wait_for_first(machine.host)
        except BaseException:
            self.close()
            raise

    def run(self, action: Action, caller: Caller, before_all: Finished | None) -> Finished:
        with self._objects.lend(action, caller.owner) as loan:
            objects = UsedObjects(loan, self._stores.of(action).cache) if loan else None
            owner = digest(loan.folder) if loan else ""
            problems: list[str] = []
            while len(problems) < _MAX_WORKERS_TRIED:
                with self._workers.place(Tester(action.host, action.gpu), caller.subject) as worker:
                    try:
                        order = self._order(worker, action, caller, before_all, owner, objects)
                        return self._run_on(worker, order, action, caller, objects)
                    except (WorkerLost, Damaged) as error:
                        self._connection.require_scheduler()
                        self._workers.give_up_on(worker, str(error))
                        problems.append(f"{worker.name}: {error}")
                        events.note(f"lost the worker {problems[-1]}", caller.subject)
        raise Error(
            f"one step has lost {len(problems)} workers ({'; '.join(problems)})",
            "see their logs; the step may need more memory or disk than they have",
        )

    def targets_at_once(self) -> int:
        """No more than cores, as a running step cannot move to a worker that falls idle."""
        return max(1, sum(worker.cores for worker in self._workers.fit()))

    def testers(self, *, with_gpus: bool) -> set[Tester]:
        return {Tester(worker.host, worker.gpu) for worker in self._workers.fit()}

    def executor_name(self) -> str | None:
        return ", ".join(sorted(self._executors)) or None

    def _order(
        self,
        worker: Worker,
        action: Action,
        caller: Caller,
        before_all: Finished | None,
        owner: str,
        objects: UsedObjects | None,
    ) -> StepOrder:
        """Sends the blobs that the order names."""
        shipping = self._shipping
        trees = {role: shipping.tree(key) for role, key in action.trees.items()}
        wanted = [*trees.values(), *shipping.downloads(self._downloads)]
        source = shipping.source(self._trees.source(action.source)) if action.source else None
        if source:
            wanted += [source.top, *(each for folders in source.git_objects for each in folders)]
        earlier = None
        if before_all:
            earlier = (shipping.folder(before_all.folder), to_json(before_all.result))
            wanted.append(earlier[0])
        sent = credentials.without_logins(action)
        helping_cores = sum(each.cores for each in self._helpers(worker))
        return StepOrder(
            id=uuid.uuid4().hex,
            action=sent.to_json(),
            subject=caller.subject,
            secrets=credentials.secrets_in(sent),
            timeout=self._timeout,
            # With one waiting for each core, no worker idles while the next is preprocessed.
            jobs=min(2 * (worker.cores + helping_cores), _MAX_JOBS) if helping_cores else 0,
            trees=trees,
            source=source,
            before_all=earlier,
            downloads=self._downloads.pins,
            has_strict_downloads=self._downloads.is_strict,
            listings=shipping.send_lacking(worker, wanted),
            owner=owner,
            objects=self._send_objects(worker, objects) if objects else [],
        )

    def _send_objects(self, worker: Worker, objects: UsedObjects) -> Listing:
        with self._machine.cache.scratch() as scratch:
            parcel = objects.parcel(scratch)
            self._shipping.send(worker, parcel)
        return parcel.listing

    def _run_on(
        self,
        worker: Worker,
        order: StepOrder,
        action: Action,
        caller: Caller,
        objects: UsedObjects | None,
    ) -> Finished:
        step = RemoteStep(self._connection, self._run, worker, caller, self._machine.cache)
        outcome, result, folder = step.run(order, objects, partial(self._helpers, worker))
        self._executors.add(outcome.executor)
        # The worker's copy of the pins may be redacted.
        if result.build:
            result.build.requirements = action.pins
        if result.tests:
            result.tests.requirements = action.pins
        if objects and result.is_success:
            objects.complete()
        return Finished(action, result, folder)

    def _helpers(self, worker: Worker) -> list[Worker]:
        return [each for each in self._workers.fit() if each.host == worker.host and each != worker]

    def _disconnect(self) -> None:
        """A worker that misses this cleans up by itself, a little later."""
        addresses = [worker.address for worker in self._workers.fit()]
        farewells = [
            in_thread(partial(self._connection.call, address, calls.end_run, self._run))
            for address in addresses
        ]
        futures.wait(farewells, _FAREWELL_SECONDS)
        self._connection.close()


def _security_for(address: str) -> Security:
    """From Dask's own configuration."""
    security = Security()
    files = security.get_tls_config_for_role("client")
    if address.startswith("tls://") and not (files["ca_file"] and files["cert"]):
        raise UsageError(
            f"{address} needs a certificate, and none is set",
            "set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT "
            "and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY; to build here, pass --cluster=",
        )
    return security


def _check_scheduler(connection: Connection) -> None:
    """It imports each task's function."""
    try:
        theirs = connection.client.run_on_scheduler(identity)
    except ImportError:
        theirs = None
    if theirs != identity():
        has = f"has tfbuild {theirs}" if theirs else "lacks tfbuild"
        message = f"the scheduler at {connection.address} {has}, and this machine has {identity()}"
        raise Error(message, SAME_VERSION_HINT)
    own_address = connection.client.scheduler_info()["address"]
    if not is_private(own_address):
        raise UsageError(
            f"the scheduler also listens at {own_address} without TLS, so whoever reaches it "
            "could change your wheels",
            f"give it --host 127.0.0.1, or {TLS_HINT}",
        )
