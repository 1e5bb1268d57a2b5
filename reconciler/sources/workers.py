"""Runs a batch of queries on worker processes."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkProcess
from typing import Literal

from reconciler.sources.fork_server import ForkServer
from reconciler.sources.pace import Pace
from reconciler.sources.wire import Wire
from reconciler.sources.worker import Query, Result, Worker, serve

_POLL = 0.02


class Stopped(Exception):
    """The product is shutting down."""


@cache
def _fork_server() -> ForkServer:
    return ForkServer()


class Workers:
    """`fork` lets workers inherit a large wire, and is safe only in a process with one thread."""

    def __init__(self, wire: Wire, start_method: Literal["forkserver", "fork"] = "forkserver"):
        self.wire = wire
        self._server = _fork_server() if start_method == "forkserver" else None
        self._stopping = threading.Event()
        # Until when it is known to wait for daemons or for time to pass, on the monotonic clock.
        self.active_until = time.monotonic()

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
                    worker = self._new_worker() if forked else idle.pop()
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

    def _new_worker(self) -> Worker:
        if not self._server:
            return Worker(self._fork_here)
        worker = Worker(self._server.fork)
        worker.send(self.wire)
        return worker

    def _fork_here(self, pipe: Connection) -> Callable[[], None]:
        child = ForkProcess(target=serve, args=(pipe, self.wire), daemon=True)
        child.start()
        return child.kill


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
