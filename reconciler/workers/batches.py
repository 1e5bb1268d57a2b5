"""Runs a batch of queries on worker processes."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkProcess
from typing import Literal, Protocol, Self

from reconciler.workers.fork_server import ForkServer
from reconciler.workers.pace import Pace
from reconciler.workers.worker import Query, Result, Worker, serve

_POLL = 0.02


class Stopped(Exception):
    """The product is shutting down."""


class Client(Protocol):
    """What a query is run with. Each worker gets a copy."""

    @property
    def preloaded(self) -> tuple[str, ...]: ...

    def after(self, seconds: float) -> tuple[Self, float]: ...


_fork_server = cache(ForkServer)


class Workers[C: Client]:
    """Runs queries. With "fork", workers inherit a large client, but only one thread may exist."""

    def __init__(self, client: C, start_method: Literal["forkserver", "fork"] = "forkserver"):
        self.client = client
        self._server = _fork_server(client.preloaded) if start_method == "forkserver" else None
        self._stopping = threading.Event()
        # Until this monotonic time, the caller is known to be waiting on purpose, and not stuck.
        self.active_until = time.monotonic()

    def stop(self) -> None:
        """Makes `run` and `let_pass` kill their workers and raise Stopped. Any thread may call."""
        self._stopping.set()

    def let_pass(self, seconds: float) -> None:
        self.client, sleep = self.client.after(seconds)
        self.active_until = time.monotonic() + sleep
        if self._stopping.wait(sleep):
            raise Stopped

    def run(
        self,
        queries: Sequence[Query],
        start_within: float = math.inf,
        on_result: Callable[[int], None] = lambda done: None,
    ) -> list[Result]:
        """Returns each query's result. They start in order, never two at once to one address."""
        results = [Result(query.target) for query in queries]
        waiting = deque(range(len(queries)))
        busy: dict[Connection, Worker] = {}
        idle: list[Worker] = []
        pace = Pace([query.target for query in queries], self._server is not None)
        last_start, done = time.monotonic() + start_within, 0
        try:
            while waiting or busy:
                if self._stopping.is_set():
                    raise Stopped
                self.active_until = time.monotonic()
                if self.active_until >= last_start:
                    waiting.clear()
                forked = False
                # Forking takes so long that the others may have answered by then.
                while waiting and not forked and pace.has_room([w.age for w in busy.values()]):
                    occupied = {worker.query.target.address for worker in busy.values()}
                    startable = (i for i in waiting if queries[i].target.address not in occupied)
                    if (index := next(startable, None)) is None:
                        break
                    waiting.remove(index)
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
        worker.send(self.client)
        return worker

    def _fork_here(self, pipe: Connection) -> Callable[[], None]:
        child = ForkProcess(target=serve, args=(pipe, self.client), daemon=True)
        child.start()
        return child.kill


def _end(workers: list[Worker]) -> None:
    while workers:
        workers.pop().end()
