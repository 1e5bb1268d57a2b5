"""Lets the repairs of one pool on this host take turns. The kernel ends a turn with its process."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from reconciler.model.finding import digest
from reconciler.model.names import bracketed

# Any user can bind the name, so the wait has an end. The guards hold without the turn.
_LONGEST_WAIT = 120


@contextmanager
def turn(collectors: Iterable[str], progress: Callable[[str], None]) -> Iterator[None]:
    name = f"\0htcondor-reconciler-repair-{digest(min(map(bracketed, collectors)).lower())}"
    give_up = time.monotonic() + _LONGEST_WAIT
    with socket.socket(socket.AF_UNIX) as lock:
        while time.monotonic() < give_up:
            try:
                lock.bind(name)
                break
            except OSError:
                progress("Waiting for another repair to end")
                time.sleep(0.1)
        yield
