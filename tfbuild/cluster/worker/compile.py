"""Running another worker's compile, in a root that has the same layers and only its inputs."""

import os
import posixpath
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from distributed import Reschedule, get_worker

from tfbuild.cluster import transfer
from tfbuild.cluster.connection import Reply, reply_of
from tfbuild.cluster.listings import Listing, files_in, listing_of, parents_of
from tfbuild.cluster.messages import CompileOrder, CompileOutcome, Ticket
from tfbuild.cluster.worker import calls, offers
from tfbuild.cluster.worker.cancellation import stop_file
from tfbuild.cluster.worker.roots import layer_keys
from tfbuild.cluster.worker.session import Session, session_of
from tfbuild.engines.local import fit_executor
from tfbuild.engines.machine import Machine
from tfbuild.errors import Error
from tfbuild.executors.base import Command, Executor
from tfbuild.toolchain import paths
from tfbuild.toolchain.root import Mount, Root
from tfbuild.util.text import read_start
from tfbuild.util.trees import make_plain, walk

_BUSY = "busy"
_SCRIPT = Path(__file__).with_name("inside") / "compile.sh"
_ORDER = "/run/order"
_WAIT_SECONDS = 1.0
_POLL_SECONDS = 0.1  # longer than the launcher's, so that this worker's own steps come first
_MAX_MESSAGE_BYTES = 16 << 20


@dataclass(frozen=True)
class _Place:
    """Where one step's compiles run on this worker."""

    executor: Executor
    root: Root


def run_compile(ticket: Ticket) -> Reply:
    """A task, whose value is a CompileOutcome, or None if the step has to compile the file."""
    dask_worker = get_worker()
    with (
        session_of(dask_worker, ticket.run) as session,
        stop_file(dask_worker, session.cache) as stop,
    ):
        reply = reply_of(_run_if_idle, session, ticket, stop)
    if reply.value == _BUSY:
        raise Reschedule
    return reply


def _run_if_idle(session: Session, ticket: Ticket, stop: Path) -> CompileOutcome | str | None:
    """_BUSY if this worker's own steps keep its cores."""
    place = session.once(("place", ticket.step), partial(_prepare, session, ticket))
    deadline = time.monotonic() + _WAIT_SECONDS
    while not stop.exists():
        with session.cores.hold_one_if_idle() as is_held:
            if is_held:
                return _claim_and_run(session, ticket, place, stop)
        if time.monotonic() > deadline:
            return _BUSY
        time.sleep(_POLL_SECONDS)
    return None


def _prepare(session: Session, ticket: Ticket) -> _Place:
    """Before the claim, as fetching layers takes long."""
    order = session.connection.call(ticket.worker, offers.describe_root, ticket)
    machine = Machine(session.settings, session.cache, order.toolchain, [order.target])
    toolchain = machine.toolchains.of(order.target)
    root = toolchain.before_all_root if order.is_for_before_all else toolchain.build_root
    if layer_keys(root) != order.layers:
        raise Error("the step's root cannot be made here")
    executor = fit_executor(machine)
    executor.prepare(root)
    return _Place(executor, root)


def _claim_and_run(
    session: Session, ticket: Ticket, place: _Place, stop: Path
) -> CompileOutcome | None:
    call = partial(session.connection.call, ticket.worker)
    order = call(offers.claim_compile, ticket, session.worker.address)
    if order is None:
        return None
    with session.cache.scratch() as scratch, session.cache.scratch() as tree:
        read = partial(call, calls.read_blobs, ticket.run)
        transfer.fetch(order.files, read, session.received, scratch)
        session.cache.grew = True
        session.received.unpack(order.files, tree)
        root = _root_for(order, place.root, tree, scratch / "order")
        root = root.plus({paths.JOBS: Mount(session.cores.folder)})
        argv = ("/bin/bash", f"{_ORDER}/{_SCRIPT.name}", order.proof)
        log = scratch / "log"
        if place.executor.run(root, Command(argv, order.cwd, log, stop_file=stop)):
            return None
        outputs = _outputs(tree, order.files)
        for entry in outputs:
            session.outgoing.adopt(tree / entry.name, entry.content)
        return CompileOutcome(session.worker, outputs, read_start(log, _MAX_MESSAGE_BYTES))


def _root_for(order: CompileOrder, root: Root, tree: Path, folder: Path) -> Root:
    """`tree` has the order's files. The new `folder` gets its commands."""
    folder.mkdir()
    (folder / _SCRIPT.name).write_bytes(_SCRIPT.read_bytes())
    for name, words in (("preprocess", order.preprocess), ("command", order.command)):
        (folder / name).write_bytes(b"".join(os.fsencode(word) + b"\0" for word in words))
    taken = [layer.path for layer in root.layers] + [
        *root.links,
        paths.JOBS,
        _ORDER,
        "/proc",
        "/dev",
    ]
    shared = {"", *parents_of(path[1:] for path in taken)}
    mounts = {_ORDER: Mount(folder)}
    for entry in order.files:
        path = f"/{entry.name}"
        is_outermost = posixpath.dirname(entry.name) in shared and entry.name not in shared
        if is_outermost and path not in taken and entry.kind != "link":
            mounts[path] = Mount(tree / entry.name, writable=True)
    return root.plus(mounts, order.variables | {"TFBUILD_HAS_CORE": "1"})


def _outputs(tree: Path, inputs: Listing) -> Listing:
    """The files that are new or changed, but for those among the launcher's own."""
    make_plain(tree)
    before = {entry.name: entry.modified for entry in files_in(inputs)}
    names = [
        name
        for name in walk(tree)
        if not f"/{name}".startswith(f"{paths.STEP}/")
        and not (tree / name).is_symlink()
        and (tree / name).stat().st_mtime_ns != before.get(name)
    ]
    return files_in(listing_of(tree, names))
