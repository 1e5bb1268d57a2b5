"""Queries that ask no daemon, for testing the workers themselves."""

import os
import time
from dataclasses import dataclass

from reconciler.model.source import Failure, Source
from reconciler.sources.wire import Target, Unreadable
from reconciler.sources.worker import InParts

# More than a pipe holds, so that the worker has to wait for its parent.
_PART = 200_000


@dataclass(frozen=True)
class Count(InParts):
    """Counts through `parts` parts, and `then` ends, fails, crashes or hangs."""

    returns = list[int]
    parts: int
    then: str = "ends"
    deadline: float = 60
    target: Target = Target(Source("schedd", "ap1"), "ap1")  # noqa: RUF009 (it is a tuple)

    def run(self, wire):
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
