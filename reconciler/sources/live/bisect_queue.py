"""Reads a queue in halves, to skip a job that breaks the whole reply.

A schedd accepts expressions that nest deeper than the library parses. Any user can write one, and
it fails every reply that holds it.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence

from classad2 import ClassAd

from reconciler.model.ads import WITHHELD
from reconciler.model.source import Failure, Unreadable

Ask = Callable[[Sequence[str], str], list[ClassAd]]
Number = tuple[int, int]

MAX_QUERIES = 64
# The schedd keeps these plain.
_NUMBER = ("ClusterId", "ProcId")
_PLAIN = (*_NUMBER, "JobStatus", "Owner", "ServerTime")


def read_in_parts(ask: Ask, attributes: Sequence[str], constraint: str) -> list[ClassAd]:
    """Halves the queue until the parts can be read. Raises Unreadable if that takes too long.

    A job that cannot be read is still in the queue, so it is given with little but its id.
    """
    numbers = sorted({(ad["ClusterId"], ad["ProcId"]) for ad in ask(_NUMBER, constraint)})
    ads: list[ClassAd] = []
    pending, queries = deque([numbers] if numbers else []), 0

    def read(part: list[Number], wanted: Sequence[str]) -> list[ClassAd] | None:
        nonlocal queries
        if (queries := queries + 1) > MAX_QUERIES:
            raise Unreadable(Failure.CUT_OFF)
        try:
            return ask(wanted, f"{_between(part[0], part[-1])} && ({constraint})")
        except Unreadable as error:
            if error.failure is not Failure.CUT_OFF:
                raise
            return None

    while pending:
        part = pending.popleft()
        if (found := read(part, attributes)) is not None:
            ads += found
        elif part[0][0] != part[-1][0]:
            clusters = sorted({cluster for cluster, _ in part})
            middle = bisect_left(part, (clusters[len(clusters) // 2], 0))
            pending += part[:middle], part[middle:]
        elif len(part) > 1 and read(part[:1], attributes) is not None:
            pending += part[: len(part) // 2], part[len(part) // 2 :]
        else:
            # The jobs of a cluster share what their first one has.
            stubs = read(part, (*_PLAIN, "GlobalJobId"))
            if stubs is None and (stubs := read(part, _PLAIN)) is None:
                raise Unreadable(Failure.CUT_OFF)
            for stub in stubs:
                stub[WITHHELD] = True
            ads += stubs
    return ads


def _between(first: Number, last: Number) -> str:
    after = f"(ClusterId > {first[0]} || ClusterId == {first[0]} && ProcId >= {first[1]})"
    before = f"(ClusterId < {last[0]} || ClusterId == {last[0]} && ProcId <= {last[1]})"
    return f"{after} && {before}"
