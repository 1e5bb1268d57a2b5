"""Queries that ask no daemon, for testing the workers themselves."""

import os
import time
from collections.abc import Iterator

from reconciler.model.source import Failure, Source, Target, Unreadable
from reconciler.workers.worker import InParts

# More than a pipe holds, so that the worker has to wait for its parent.
_PART = 200_000


class Count(InParts, frozen=True):
    """Counts through `parts` parts, and `then` ends, fails, crashes or hangs."""

    parts: int = 0
    then: str = "ends"
    deadline: float = 60
    target: Target = Target(Source("schedd", "ap1"), "ap1")

    def run(self, client) -> Iterator[list[int]]:
        for first in range(0, self.parts * _PART, _PART):
            yield list(range(first, first + _PART))
        match self.then:
            case "fails":
                raise Unreadable(Failure.CUT_OFF)
            case "crashes":
                os._exit(1)
            case "hangs":
                time.sleep(3600)

    def join(self, parts):
        return [number for part in parts for number in part]

    @property
    def whole(self):
        return list(range(self.parts * _PART))
