"""The worker's side of one step: setting it up, running its process, and telling of it."""

import os
import pickle
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from distributed import get_worker, secede

from tfbuild.cache import Cache
from tfbuild.cluster.connection import Reply, reply_of
from tfbuild.cluster.listings import Entry, files_in, listing_of
from tfbuild.cluster.messages import (
    LOG,
    OUTPUT,
    News,
    RunFacts,
    SourceOrder,
    StepOrder,
    StepOutcome,
    Stored,
    Worker,
)
from tfbuild.cluster.worker import step_process
from tfbuild.cluster.worker.cancellation import stop_file
from tfbuild.cluster.worker.compile import run_compile
from tfbuild.cluster.worker.offers import OfferServer
from tfbuild.cluster.worker.session import Session, session_of
from tfbuild.errors import Error
from tfbuild.project.frozen import FrozenSource
from tfbuild.remote_cache.objects import move_in, open_object, used_since
from tfbuild.util import process
from tfbuild.util.events import Event
from tfbuild.util.trees import make_plain, remove

_NEWS_SECONDS = 1.0
_steps: dict[str, "Step"] = {}  # by their ids


def accept_step(dask_worker: Any, run: RunFacts, order: StepOrder, helpers: list[Worker]) -> None:
    """The order is not the task's argument, which the scheduler would keep and show."""
    with session_of(dask_worker, run) as session:
        _steps[order.id] = Step(session, order, helpers)
        session.callback(_steps.pop, order.id, None)


def run_step(which: tuple[RunFacts, str]) -> Reply:
    """A task, whose value is a StepOutcome."""
    run, step_id = which
    dask_worker = get_worker()
    with session_of(dask_worker, run) as session, stop_file(dask_worker, session.cache) as stop:
        secede()  # the step mostly waits for its compiles, which need the slots
        return reply_of(_steps[step_id].run, stop)


def read_news(dask_worker: Any, run: RunFacts, step_id: str, helpers: list[Worker]) -> News:
    with session_of(dask_worker, run):
        return _steps[step_id].wait_for_news(helpers)


class Step:
    """While it runs, the client keeps calling `wait_for_news`."""

    def __init__(self, session: Session, order: StepOrder, helpers: list[Worker]) -> None:
        self._session = session
        self._order = order
        self._folder = session.cache.folder()
        self._returned = self._folder / "returned"
        (self._returned / OUTPUT).mkdir(parents=True)
        (self._returned / LOG).touch()
        self._events = self._folder / "events"
        self._events.touch()
        self._events_read = 0
        self._began = self._events.stat().st_mtime_ns  # by the clock that stamps files
        self._objects_told: dict[str, int] = {}  # with their times
        self._ended = threading.Event()
        self._objects: Path | None = None
        if order.owner:
            # One for each run, so that it holds nothing that the client's own does not vouch for.
            self._objects = session.once(("objects", order.owner), session.cache.folder)
        self.offers = OfferServer(session, order.id, self._folder, helpers, run_compile)

    def run(self, stop: Path) -> StepOutcome:
        try:
            with self.offers.serving():
                executor = self._run_process(stop)
            return StepOutcome(self._hand_over(), executor, dict(self.offers.compiled_on))
        finally:
            self._ended.set()

    def wait_for_news(self, helpers: list[Worker]) -> News:
        self.offers.helpers = helpers
        has_ended = self._ended.wait(_NEWS_SECONDS)
        news = News(self._new_events(), self._new_objects(), has_ended)
        if has_ended:
            del _steps[self._order.id]
            remove(self._folder)
        return news

    def _run_process(self, stop: Path) -> str:
        """Returns the name of its executor."""
        session = self._session
        order = self._order
        for stored, listing in order.listings.items():
            session.cache.get(stored.kind, stored.key, partial(session.received.unpack, listing))
        self._add_objects()
        job = step_process.Job(
            order=replace(order, listings={}, objects=[], source=None),
            run=session.run,
            cores=session.cores,
            trees={role: self._tree(stored) for role, stored in order.trees.items()},
            source=self._source(order.source) if order.source else None,
            before_all=self._folder_of(order.before_all[0]) if order.before_all else None,
            objects=self._objects,
            offers=self.offers.folder,
            announcement=self.offers.announcement,
            events=self._events,
            returned=self._returned,
        )
        # Its own process, as cancelling, progress and redaction each hold for a whole one.
        argv = [sys.executable, "-P", "-m", step_process.__name__]
        finished = process.run(argv, env=os.environ, feed=pickle.dumps(job), stop_file=stop)
        if finished.status:
            with Cache(session.cache.root):  # removes what the process left, with its secrets
                pass
            said = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Error(said or f"the step's process ended with status {finished.status}")
        return finished.stdout.decode().strip()

    def _folder_of(self, stored: Stored) -> Path:
        folder = self._session.cache.find(stored.kind, stored.key)
        if folder is None:
            raise Error(f"its cache has lost {stored.kind}/{stored.key}")
        return folder

    def _tree(self, stored: Stored) -> Path:
        folder = self._folder_of(stored)
        return next(folder.iterdir()) if stored.is_file else folder

    def _source(self, order: SourceOrder) -> FrozenSource:
        repositories = [
            replace(repository, objects=tuple(map(self._folder_of, objects)))
            for repository, objects in zip(
                order.source.repositories, order.git_objects, strict=True
            )
        ]
        return replace(order.source, top=self._folder_of(order.top), repositories=repositories)

    def _add_objects(self) -> None:
        if self._objects is None:
            return
        listing = self._order.objects
        names = [entry.name for entry in files_in(listing)]
        with self._session.cache.scratch() as staging:
            self._session.received.unpack(listing, staging)
            lacking = [name for name in names if not os.path.lexists(self._objects / name)]
            move_in(lacking, staging, self._objects)

    def _hand_over(self) -> list[Entry]:
        make_plain(self._returned)
        listing = listing_of(self._returned)
        for entry in files_in(listing):
            self._session.outgoing.adopt(self._returned / entry.name, entry.content)
        return listing

    def _new_events(self) -> list[Event]:
        with self._events.open("rb") as file:
            file.seek(self._events_read)
            whole_lines = file.read().split(b"\n")[:-1]
        self._events_read += sum(len(line) + 1 for line in whole_lines)
        return [msgspec.json.decode(line, type=Event) for line in whole_lines]

    def _new_objects(self) -> list[Entry]:
        if self._objects is None:
            return []
        entries = []
        for name, modified in used_since(self._objects, self._began).items():
            if self._objects_told.get(name) != modified:
                self._objects_told[name] = modified
                with suppress(OSError), open_object(self._objects, name) as file:
                    entries.append(self._session.outgoing.add(name, file, self._session.scratch))
        return entries
