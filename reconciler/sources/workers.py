"""Runs queries in child processes.

No HTCondor query releases the GIL or yields to a signal, each leaks a little, and a failed
assertion in the library ends the process. So a child can be killed alone, and lives for one batch.
"""

import contextlib
import gc
import math
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import msgspec

from reconciler.model.errors import UserError
from reconciler.model.source import Failure
from reconciler.sources.wire import Target, Unreadable, Wire

MAX_IN_FLIGHT = 32
# More busy workers than this only fight for the cores. A query that has run for _WAITING seconds
# is taken to be waiting on its daemon, and makes room for another.
_BUSY_WORKERS = min(len(os.sched_getaffinity(0)) + 2, 8)
_WAITING = 0.25
_POLL = 0.05
NO_LIBRARY = (
    "The HTCondor library could not load this machine's HTCondor configuration. "
    "Correct the file that it names above, or point CONDOR_CONFIG at a good one."
)


class Query(Protocol):
    """Is pickled to a worker. What `run` returns comes back as the type `returns`, by msgspec."""

    returns: ClassVar[Any]

    @property
    def target(self) -> Target: ...

    @property
    def deadline(self) -> float: ...

    def run(self, wire: Wire) -> Any: ...


class Result(NamedTuple):
    """A value or a failure. It has neither if the query was never started."""

    value: Any = None
    failure: Failure | None = None
    seconds: float = 0.0


class Stopped(Exception):
    """The product is shutting down."""


def warm_up() -> None:
    """Starts the process that workers are forked from, which loads the library just once."""
    queries = [f"reconciler.sources.{module}" for module in ("live", "queries", "idle_queue")]
    forkserver.set_forkserver_preload(["htcondor2", "reconciler.cli", *queries])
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
        if start_method == "forkserver":
            warm_up()

    def stop(self) -> None:
        """From any thread: `run` and `let_pass` kill their workers and raise Stopped."""
        self._stopping.set()

    def let_pass(self, seconds: float) -> None:
        self.wire, sleep = self.wire.after(seconds)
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
        busy: dict[Connection, _Worker] = {}
        idle: list[_Worker] = []
        last_start, done = time.monotonic() + start_within, 0
        try:
            while waiting or busy:
                if self._stopping.is_set():
                    raise Stopped
                if time.monotonic() > last_start:
                    waiting.clear()
                while _has_room(busy) and (index := _next(waiting, queries, busy)) is not None:
                    worker = idle.pop() if idle else _Worker(self._context, self.wire)
                    busy[worker.pipe] = worker
                    worker.begin(index, queries[index])
                if not waiting:
                    _end(idle)
                ready = wait(list(busy), _POLL) if busy else []
                for worker in [w for w in busy.values() if w.pipe in ready or w.overdue]:
                    results[worker.index] = worker.result()
                    del busy[worker.pipe]
                    if not worker.pipe.closed:
                        idle.append(worker)
                    on_result(done := done + 1)
        finally:
            _end(idle + list(busy.values()))
        return results


class _Worker:
    def __init__(self, context: Any, wire: Wire) -> None:
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, wire), daemon=True)
        try:
            with theirs:
                self._process.start()
        except (EOFError, ConnectionError):
            # The process that workers are forked from has ended while loading the library.
            raise UserError(NO_LIBRARY) from None

    def begin(self, index: int, query: Query) -> None:
        self.index, self.query, self.began = index, query, time.monotonic()
        # If it has died, `result` says so.
        with contextlib.suppress(OSError):
            self.pipe.send(query)

    @property
    def overdue(self) -> bool:
        return time.monotonic() - self.began > self.query.deadline

    def result(self) -> Result:
        seconds = time.monotonic() - self.began
        with contextlib.suppress(EOFError, OSError):
            if self.pipe.poll():
                decoder = tuple[Failure | None, self.query.returns | None]  # type: ignore[name-defined]
                failure, value = msgspec.msgpack.decode(self.pipe.recv_bytes(), type=decoder)
                return Result(value, failure, seconds)
        self.end()
        return Result(None, Failure.TIMED_OUT if self.overdue else Failure.CRASHED, seconds)

    def end(self) -> None:
        self.pipe.close()
        self._process.kill()


def _has_room(busy: dict[Connection, _Worker]) -> bool:
    recently = time.monotonic() - _WAITING
    working = sum(worker.began > recently for worker in busy.values())
    return len(busy) < MAX_IN_FLIGHT and working < _BUSY_WORKERS


def _next(
    waiting: deque[int], queries: Sequence[Query], busy: dict[Connection, _Worker]
) -> int | None:
    occupied = {worker.query.target.address for worker in busy.values()}
    index = next((i for i in waiting if queries[i].target.address not in occupied), None)
    if index is not None:
        waiting.remove(index)
    return index


def _end(workers: list[_Worker]) -> None:
    while workers:
        workers.pop().end()


def _serve(pipe: Connection, wire: Wire) -> None:
    # The parent decides when to stop. Should it be killed, the alarm ends a stuck query.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    gc.disable()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            query: Query = pipe.recv()
            signal.setitimer(signal.ITIMER_REAL, query.deadline)
            try:
                reply = None, query.run(wire)
            except Unreadable as error:
                reply = error.failure, None  # type: ignore[assignment]
            signal.setitimer(signal.ITIMER_REAL, 0)
            pipe.send_bytes(msgspec.msgpack.encode(reply))
