"""One child process that answers queries, and both ends of the pipe to it.

No HTCondor query releases the GIL or yields to a signal, each leaks a little, and a failed
assertion in the library ends the process. So a child can be killed alone, and lives for one batch.
"""

import contextlib
import gc
import pickle
import signal
import time
from collections.abc import Callable, Iterator
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec

from reconciler.model.source import Failure, Target, Unreadable

_PART = 1000
NO_LIBRARY = (
    "The HTCondor library could not load this machine's HTCondor configuration. "
    "Correct the file that it names above, or point CONDOR_CONFIG at a good one."
)


class Query(msgspec.Struct, frozen=True):
    """A question for one daemon, which is pickled and sent to a worker."""

    target: Target
    deadline: float

    def run(self, client: Any) -> Any:
        """Runs in the worker. The parent decodes the answer as the annotated return type."""


class InParts(Query, frozen=True):
    """A query with a large answer, whose `run` is annotated as an Iterator of its parts.

    The parent takes in one part while the worker makes the next, and neither holds the whole twice.
    """

    def join(self, parts: list[Any]) -> Any:
        """Runs in the parent, and returns the whole answer."""


def in_parts[T](items: list[T]) -> Iterator[list[T]]:
    """Returns the items in lists of a thousand. Even no items make one list."""
    return (items[first : first + _PART] for first in range(0, len(items) or 1, _PART))


class Result(NamedTuple):
    """A value or a failure. It has neither if the query was never started."""

    target: Target
    value: Any = None
    failure: Failure | None = None
    seconds: float = 0.0


class Worker:
    def __init__(self, fork: Callable[[Connection], Callable[[], None]]) -> None:
        # `fork` starts a process that serves a pipe, and returns a function that kills it.
        self.pipe, theirs = Pipe()
        with theirs:
            self._kill = fork(theirs)

    def send(self, value: object) -> None:
        # If the worker has died, `receive` says so.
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
        """Whether nothing came for a deadline. The worker's alarm bounds a long answer."""
        return time.monotonic() - self._heard > self.query.deadline

    def receive(self) -> Result | None:
        """Returns the query's result, or None while more parts are to come."""
        target, seconds = self.query.target, self.age
        with contextlib.suppress(EOFError, OSError):
            if self.pipe.poll():
                message = _decoder(type(self.query)).decode(self.pipe.recv_bytes())
                if message.cpu_seconds is None:
                    self._parts.append(message.value)
                    self._heard = time.monotonic()
                    return None
                self.cpu_seconds, parts, self._parts = message.cpu_seconds, self._parts, []
                if isinstance(self.query, InParts) and not message.failure:
                    return Result(target, self.query.join(parts), None, seconds)
                return Result(target, message.value, message.failure, seconds)
        self.end()
        overdue = self.age > self.query.deadline
        return Result(target, None, Failure.TIMED_OUT if overdue else Failure.CRASHED, seconds)

    def end(self) -> None:
        self.pipe.close()
        self._kill()


class _Message[T](msgspec.Struct, array_like=True):
    value: T | None = None
    failure: Failure | None = None
    # Set only in the last message of an answer.
    cpu_seconds: float | None = None


@cache
def _decoder(query: type[Query]) -> msgspec.msgpack.Decoder[_Message[Any]]:
    returns = get_type_hints(query.run)["return"]
    value: Any = get_args(returns)[0] if issubclass(query, InParts) else returns
    return msgspec.msgpack.Decoder(_Message[value])


def leave_stopping_to_parent() -> None:
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)


def serve(pipe: Connection, client: Any) -> None:
    leave_stopping_to_parent()
    # Should the parent be killed, the alarm ends a stuck query.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    gc.disable()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            query: Query = pipe.recv()
            signal.setitimer(signal.ITIMER_REAL, query.deadline)
            for message in _answer(query, client):
                # A parent that is slow to listen must not make the daemon look slow.
                left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send_bytes(msgspec.msgpack.encode(message))
                signal.setitimer(signal.ITIMER_REAL, left)
            signal.setitimer(signal.ITIMER_REAL, 0)


def _answer(query: Query, client: Any) -> Iterator[_Message[Any]]:
    last: _Message[Any] = _Message()
    began = time.process_time()
    try:
        if isinstance(query, InParts):
            yield from map(_Message, query.run(client))
        else:
            last.value = query.run(client)
    except Unreadable as error:
        last.failure = error.failure
    last.cpu_seconds = time.process_time() - began
    yield last
