"""The process of one step on a worker. It reads its job from stdin, and imports no Dask."""

import pickle
import sys
import threading
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from tfbuild.cache import Cache, default_root
from tfbuild.cache.disk import from_os_error
from tfbuild.cluster.messages import LOG, OUTPUT, RESULT, RunFacts, StepOrder
from tfbuild.cluster.worker.roots import announce
from tfbuild.cluster.worker.settings import own_settings
from tfbuild.engines.local import services_of
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.executors.cores import Cores
from tfbuild.project.frozen import FrozenSource
from tfbuild.proxy.replay import Replay
from tfbuild.proxy.upstream import upstream_for
from tfbuild.steps.action import Action
from tfbuild.steps.context import Offers, StepContext
from tfbuild.steps.result import Failure, Finished, Result
from tfbuild.util import events
from tfbuild.util.own_code import own_code
from tfbuild.util.redaction import redact, register
from tfbuild.util.serialize import to_json

_events_lock = threading.Lock()


@dataclass(frozen=True)
class Job:
    """An order, and where all that it names lies on this machine."""

    order: StepOrder
    run: RunFacts
    cores: Cores
    trees: dict[str, Path]
    source: FrozenSource | None
    before_all: Path | None
    objects: Path | None
    offers: Path  # the folder with the socket
    announcement: Path  # the file in which it describes its root
    events: Path  # it appends a line of JSON for each
    returned: Path  # the folder for LOG, OUTPUT and RESULT


def main() -> None:
    """Prints the executor's name. It fails only if this worker cannot run the step at all."""
    job: Job = pickle.load(sys.stdin.buffer)
    for secret in job.order.secrets:
        register(secret)
    try:
        with events.listening(partial(_record, job.events)), Cache(default_root()) as cache:
            print(_run(job, cache))
    except (Error, OSError) as raised:
        error = from_os_error(raised) if isinstance(raised, OSError) else raised
        sys.exit(redact(" ".join(f"{error.message}; {error.hint}".split()).removesuffix(";")))


def _run(job: Job, cache: Cache) -> str:
    from tfbuild.steps.run import run_step  # which the worker's own process does not need

    order = job.order
    action = Action.from_json(order.action)
    if action.tfbuild != own_code():
        raise Error("its tfbuild has changed since it started", "start it again")
    settings = own_settings(job.run, cache.folder())
    machine = Machine(settings, cache, action.toolchain, [action.target])
    upstream = upstream_for(settings, cache)
    downloads = Replay(upstream, order.downloads, is_strict=order.has_strict_downloads)
    services = services_of(machine, job.cores, downloads, order.timeout)
    if order.jobs:
        tell = partial(announce, job.announcement, action, services.executor.folder_of)
        services = replace(services, offers=Offers(job.offers, order.jobs, tell))
    context = StepContext(
        action=action,
        services=services,
        trees=job.trees,
        optional_source=job.source,
        before_all=_before_all(job, action),
        subject=order.subject,
        log=job.returned / LOG,
        output=job.returned / OUTPUT,
        objects=job.objects,
    )
    run_step(context)
    result = context.result
    if failure := result.failure:  # it may have a login of this machine's
        texts = map(redact, (failure.message, failure.hint, failure.log_excerpt))
        result.failure = Failure(failure.kind, *texts)
    (job.returned / RESULT).write_bytes(to_json(result))
    return services.executor.name


def _before_all(job: Job, action: Action) -> Finished | None:
    if not (action.before_all and job.order.before_all and job.before_all):
        return None
    result = msgspec.json.decode(job.order.before_all[1], type=Result)
    return Finished(action.before_all, result, job.before_all)


def _record(path: Path, event: events.Event) -> None:
    line = to_json(event._replace(text=redact(event.text))) + b"\n"
    with _events_lock, path.open("ab") as file:
        file.write(line)


if __name__ == "__main__":
    main()
