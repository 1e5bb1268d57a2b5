"""Runs a batch of queries on worker processes."""

import math
import multiprocessing
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from typing import Literal

from reconciler.model.errors import UserError
from reconciler.sources.pace import Pace
from reconciler.sources.wire import Wire
from reconciler.sources.worker import Query, Result, Worker

_POLL = 0.02


class Stopped(Exception):
    """The product is shutting down."""


def warm_up() -> None:
    """Starts the process that workers are forked from, which loads the library just once."""
    # Whatever is left out is imported anew by every worker.
    ours = [f"reconciler.sources.{module}" for module in ("live", "queries", "judging")]
    to_start = ["multiprocessing.popen_forkserver", "pkgutil", "reconciler.cli"]
    forkserver.set_forkserver_preload(["htcondor2", *to_start, *ours])
    # Otherwise it would import from the working directory first, whoever can write there.
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        forkserver.ensure_running()
    except OSError as error:
        raise UserError(
            f"Cannot start worker processes: {error}. They need a socket in the temporary "
            "directory, so point TMPDIR at a writable one with a short path."
        ) from None


class Workers:
    """`fork` lets workers inherit a large wire, and is safe only in a process with one thread."""

    def __init__(self, wire: Wire, start_method: Literal["forkserver", "fork"] = "forkserver"):
        self.wire = wire
        self._context = multiprocessing.get_context(start_method)
        self._stopping = threading.Event()
        # Until when it is known to wait for daemons or for time to pass, on the monotonic clock.
        self.active_until = time.monotonic()
        if start_method == "forkserver":
            warm_up()

    def stop(self) -> None:
        """From any thread: `run` and `let_pass` kill their workers and raise Stopped."""
        self._stopping.set()

    def let_pass(self, seconds: float) -> None:
        self.wire, sleep = self.wire.after(seconds)
        self.active_until = time.monotonic() + sleep
        if self._stopping.wait(sleep):
            raise Stopped

    def run(
        self,
        queries: Sequence[Query],
        start_within: float = math.inf,
        on_result: Callable[[int], None] = lambda done: None,
    ) -> list[Result]:
        """Starts the queries in order, never two at once to one address."""
        results = [Result()] * len(queries)
        waiting = deque(range(len(queries)))
        busy: dict[Connection, Worker] = {}
        idle: list[Worker] = []
        pace = Pace([query.target for query in queries], self.wire.saved is None)
        last_start, done = time.monotonic() + start_within, 0
        try:
            while waiting or busy:
                if self._stopping.is_set():
                    raise Stopped
                self.active_until = time.monotonic()
                if self.active_until > last_start:
                    waiting.clear()
                forked = False
                # Forking takes so long that the others may have answered by then.
                while waiting and not forked and pace.has_room([w.age for w in busy.values()]):
                    if (index := _next(waiting, queries, busy)) is None:
                        break
                    forked = not idle
                    worker = Worker(self._context, self.wire) if forked else idle.pop()
                    busy[worker.pipe] = worker
                    worker.begin(index, queries[index])
                if not waiting:
                    _end(idle)
                ready = wait(list(busy), 0 if forked else _POLL) if busy else []
                for worker in [w for w in busy.values() if w.pipe in ready or w.silent]:
                    if (result := worker.receive()) is None:
                        continue
                    results[worker.index] = result
                    if result.value is not None:
                        pace.answered(worker.cpu_seconds)
                    del busy[worker.pipe]
                    if not worker.pipe.closed:
                        idle.append(worker)
                    on_result(done := done + 1)
        finally:
            _end(idle + list(busy.values()))
        return results


def _next(
    waiting: deque[int], queries: Sequence[Query], busy: dict[Connection, Worker]
) -> int | None:
    occupied = {worker.query.target.address for worker in busy.values()}
    index = next((i for i in waiting if queries[i].target.address not in occupied), None)
    if index is not None:
        waiting.remove(index)
    return index


def _end(workers: list[Worker]) -> None:
    while workers:
        workers.pop().end()
