"""Runs queries in child processes.

No HTCondor query releases the GIL or yields to a signal, each leaks a little, and a failed
assertion in the library ends the process. So a child can be killed alone, and lives for one batch.
"""

import contextlib
import gc
import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import msgspec

from reconciler.model.errors import UserError
from reconciler.model.source import Failure
from reconciler.sources.pace import Pace
from reconciler.sources.wire import Target, Unreadable, Wire

T = TypeVar("T")

_POLL = 0.02
_PART = 1000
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


class InParts(ABC):
    """A Query with a large answer. Its `run` yields values of the type `returns`.

    The parent takes in one while the worker makes the next, and neither holds the whole twice.
    """

    @abstractmethod
    def join(self, parts: list[Any]) -> Any:
        """Runs in the parent, and gives the Result's value."""


def in_parts(ads: list[T]) -> Iterator[list[T]]:
    """Even no ads make one part."""
    return (ads[first : first + _PART] for first in range(0, len(ads) or 1, _PART))


class Result(NamedTuple):
    """A value or a failure. It has neither if the query was never started."""

    value: Any = None
    failure: Failure | None = None
    seconds: float = 0.0


class Stopped(Exception):
    """The product is shutting down."""


def warm_up() -> None:
    """Starts the process that workers are forked from, which loads the library just once."""
    # Whatever is left out is imported anew by every worker.
    ours = [f"reconciler.sources.{module}" for module in ("live", "queries", "idle_queue")]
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
        pace = Pace([query.target for query in queries], self.wire.saved is None)
        last_start, done = time.monotonic() + start_within, 0
        try:
            while waiting or busy:
                if self._stopping.is_set():
                    raise Stopped
                if time.monotonic() > last_start:
                    waiting.clear()
                while waiting and pace.has_room([worker.age for worker in busy.values()]):
                    if (index := _next(waiting, queries, busy)) is None:
                        break
                    worker = idle.pop() if idle else _Worker(self._context, self.wire)
                    busy[worker.pipe] = worker
                    worker.begin(index, queries[index])
                if not waiting:
                    _end(idle)
                ready = wait(list(busy), _POLL) if busy else []
                for worker in [w for w in busy.values() if w.pipe in ready or w.overdue]:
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
        self.index, self.query, self._began = index, query, time.monotonic()
        self._parts: list[Any] = []
        # If it has died, `receive` says so.
        with contextlib.suppress(OSError):
            self.pipe.send_bytes(pickle.dumps(query))

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    @property
    def overdue(self) -> bool:
        return self.age > self.query.deadline

    def receive(self) -> Result | None:
        """None while more parts are to come."""
        seconds = self.age
        with contextlib.suppress(EOFError, OSError):
            if self.pipe.poll():
                message = _decoder(self.query.returns).decode(self.pipe.recv_bytes())
                if message.cpu_seconds is None:
                    self._parts.append(message.value)
                    return None
                self.cpu_seconds, parts, self._parts = message.cpu_seconds, self._parts, []
                if isinstance(self.query, InParts) and not message.failure:
                    return Result(self.query.join(parts), None, seconds)
                return Result(message.value, message.failure, seconds)
        self.end()
        return Result(None, Failure.TIMED_OUT if self.overdue else Failure.CRASHED, seconds)

    def end(self) -> None:
        self.pipe.close()
        self._process.kill()


class _Message(msgspec.Struct, Generic[T], array_like=True):
    value: T | None = None
    failure: Failure | None = None
    # Only the last message of an answer has it.
    cpu_seconds: float | None = None


@cache
def _decoder(returns: Any) -> msgspec.msgpack.Decoder[_Message[Any]]:
    return msgspec.msgpack.Decoder(_Message[returns])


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
            for message in _answer(query, wire):
                pipe.send_bytes(msgspec.msgpack.encode(message))
            signal.setitimer(signal.ITIMER_REAL, 0)


def _answer(query: Query, wire: Wire) -> Iterator[_Message[Any]]:
    last: _Message[Any] = _Message()
    began = time.process_time()
    try:
        if isinstance(query, InParts):
            yield from map(_Message, query.run(wire))
        else:
            last.value = query.run(wire)
    except Unreadable as error:
        last.failure = error.failure
    last.cpu_seconds = time.process_time() - began
    yield last
