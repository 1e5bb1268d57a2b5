"""Idle jobs in kinds, and what matchmaking concluded about each kind."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from reconciler.model.names import number_of
from reconciler.model.source import Source

# The attributes of an ad as ClassAd text, by their names in lower case.
Attributes = dict[str, str]
Side = Literal["job", "machine", "schedd"]

_JOB_NUMBER = re.compile(r"([0-9]{1,10})\.([0-9]{1,10})")


class Rejection(Struct, frozen=True):
    """The last time that the negotiator was offered a job and turned it down."""

    job: str
    ago: int
    reason: str


class Span(Struct, frozen=True, array_like=True, order=True, gc=False):
    """Consecutive jobs of one cluster that have been idle equally long."""

    cluster: int
    first: int
    last: int
    idle_for: int


def spans_of(jobs: Iterable[tuple[str, int]]) -> list[Span]:
    """Returns the spans of jobs that are given in order, each as its id and its time idle."""
    spans: list[list[int]] = []
    for job, idle_for in jobs:
        if number := _JOB_NUMBER.fullmatch(number_of(job)):
            cluster, process = int(number[1]), int(number[2])
            if spans and spans[-1][0] == cluster and spans[-1][2:] == [process - 1, idle_for]:
                spans[-1][2] = process
            else:
                spans.append([cluster, process, process, idle_for])
    return [Span(*span) for span in spans]


class JobKind(Struct, frozen=True, kw_only=True):
    """Idle jobs of one owner and schedd that are equal in all that matchmaking reads."""

    schedd: str
    owner: str
    # The schedd's clock when it answered.
    clock: int
    # The oldest few of them, and how long every one has been idle. Longest first.
    jobs: Sequence[str]
    idle_for: Sequence[int]
    # The numbers of all of them.
    spans: Sequence[Span] = ()
    autocluster: int | None = None
    rejection: Rejection | None = None
    attributes: Attributes = {}

    @property
    def oldest(self) -> str:
        return self.jobs[0]

    def idle_at_least(self, seconds: int) -> int:
        """How many of them."""
        return len([idle for idle in self.idle_for if idle >= seconds])


class Blocker(Struct, frozen=True):
    """A clause that keeps a job from a slot."""

    clause: str
    # Whose clause it is.
    side: Side
    # What the pool offers in its place, as part of a sentence.
    reason: str
    # It is met, but never by a slot that meets the other blockers. Removing it is one cure.
    conflicts: bool = False
    # The job's attribute that asks too much, and the most that it could ask.
    lower: tuple[str, int] | None = None


class Impasse(Struct, frozen=True, kw_only=True):
    """Why no slot could run a job even if the pool were empty."""

    # Empty when there is no slot at all.
    blockers: Sequence[Blocker]
    # A machine that could run it once they are out of the way.
    machine: str = ""
    # Its Requirements without them.
    relaxed: str = ""


class FreeSlot(Struct, frozen=True):
    name: str
    # For how long it and the job have matched, however long the job itself has waited.
    matched_for: int


class Deferral(Struct, frozen=True):
    # Seconds from now, negative once they are past.
    opens_in: int
    closes_in: int
    repeats: bool

    @property
    def missed(self) -> bool:
        return self.closes_in <= 0 and not self.repeats


class Hiding(Struct, frozen=True):
    """The rejected job of its autocluster, and both values of what tells the two apart."""

    behind: Rejection
    differences: dict[str, tuple[str, str]]


class Judgement(Struct, frozen=True, kw_only=True):
    kind: JobKind
    # A local or scheduler universe job, which takes no slot.
    on_schedd: bool = False
    # It takes only slots that are dedicated to its schedd, which `impasse` does not consider.
    parallel: bool = False
    impasse: Impasse | None = None
    free_slot: FreeSlot | None = None
    # A policy that may be keeping it idle on purpose.
    policy: str = ""
    deferral: Deferral | None = None
    hiding: Hiding | None = None
    # Whether it could also go to another pool. It is assumed where the schedd would not say.
    flocks: bool = False

    @property
    def missed_deferral(self) -> bool:
        return self.deferral is not None and self.deferral.missed

    @property
    def awaits_negotiator(self) -> bool:
        in_window = self.deferral is None or self.deferral.opens_in <= 0 < self.deferral.closes_in
        return in_window and not self.on_schedd

    @property
    def waited(self) -> int:
        """How long the oldest job has been one that the negotiator could start."""
        idle = self.kind.idle_for[0]
        return min(idle, -self.deferral.opens_in) if self.deferral else idle


class ClauseCount(Struct, frozen=True):
    """How many slots of an empty pool meet a clause: alone, and with all those before it."""

    clause: str
    side: Side
    alone: int
    together: int
    # Why its value may be different when it counts. Such a clause is taken to be met.
    uncertain: str = ""


class Breakdown(Struct, frozen=True, kw_only=True):
    """One job's matchmaking in full."""

    slots: int
    clauses: Sequence[ClauseCount]
    # The slots that could take it at this moment.
    free: int
    # What slots with free cores, which could otherwise run it, have too little of.
    short_of: Sequence[str] = ()


class IdleJobs(Struct, frozen=True, kw_only=True):
    judgements: Sequence[Judgement] = ()
    # The grace of each enabled check of idle jobs that has one.
    graces: dict[str, int] = {}
    # Jobs that stand for a kind whose expressions are past the limits.
    skipped: Sequence[str] = ()
    # Daemons whose ads could not be analysed. Findings that need one neither open nor resolve.
    failed: frozenset[Source] = frozenset()

    def waiting(self, seconds: int) -> Iterator[Judgement]:
        """The kinds that the negotiator could have started for this long."""
        return (j for j in self.judgements if j.awaits_negotiator and j.waited >= seconds)
