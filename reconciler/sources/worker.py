"""One child process that answers queries, and both ends of the pipe to it.

No HTCondor query releases the GIL or yields to a signal, each leaks a little, and a failed
assertion in the library ends the process. So a child can be killed alone, and lives for one batch.
"""

import contextlib
import gc
import pickle
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from reconciler.model.source import Failure
from reconciler.sources.wire import Target, Unreadable, Wire

T = TypeVar("T")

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


class Worker:
    def __init__(self, fork: Callable[[Connection], Callable[[], None]]) -> None:
        """`fork` starts a process that serves a pipe, and returns a function that kills it."""
        self.pipe, theirs = Pipe()
        with theirs:
            self._kill = fork(theirs)

    def send(self, value: object) -> None:
        # If it has died, `receive` says so.
        with contextlib.suppress(OSError):
            self.pipe.send_bytes(pickle.dumps(value))

    def begin(self, index: int, query: Query) -> None:
        self.index, self.query = index, query
        self._began = self._heard = time.monotonic()
        self._parts: list[Any] = []
        self.send(query)

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    @property
    def silent(self) -> bool:
        """For a whole deadline. Its own alarm bounds an answer of many parts."""
        return time.monotonic() - self._heard > self.query.deadline

    def receive(self) -> Result | None:
        """None while more parts are to come."""
        seconds = self.age
        with contextlib.suppress(EOFError, OSError):
            if self.pipe.poll():
                message = _decoder(self.query.returns).decode(self.pipe.recv_bytes())
                if message.cpu_seconds is None:
                    self._parts.append(message.value)
                    self._heard = time.monotonic()
                    return None
                self.cpu_seconds, parts, self._parts = message.cpu_seconds, self._parts, []
                if isinstance(self.query, InParts) and not message.failure:
                    return Result(self.query.join(parts), None, seconds)
                return Result(message.value, message.failure, seconds)
        self.end()
        overdue = self.age > self.query.deadline
        return Result(None, Failure.TIMED_OUT if overdue else Failure.CRASHED, seconds)

    def end(self) -> None:
        self.pipe.close()
        self._kill()


class _Message(msgspec.Struct, Generic[T], array_like=True):
    value: T | None = None
    failure: Failure | None = None
    # Only the last message of an answer has it.
    cpu_seconds: float | None = None


@cache
def _decoder(returns: Any) -> msgspec.msgpack.Decoder[_Message[Any]]:
    return msgspec.msgpack.Decoder(_Message[returns])


def serve(pipe: Connection, wire: Wire) -> None:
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
                # A parent that is slow to listen must not make the daemon look slow.
                left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send_bytes(msgspec.msgpack.encode(message))
                signal.setitimer(signal.ITIMER_REAL, left)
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
