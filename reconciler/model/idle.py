"""Idle jobs, grouped into kinds of job, and what matchmaking concluded about each kind."""

import re
from collections.abc import Iterable, Iterator, Sequence
from operator import add
from typing import Literal

from msgspec import Struct, structs

from reconciler.model.names import number_of
from reconciler.model.source import Source

# The attributes of an ad as ClassAd text, by their names in lower case.
Attributes = dict[str, str]
Side = Literal["job", "machine", "schedd"]

_JOB_NUMBER = re.compile(r"([0-9]{1,10})\.([0-9]{1,10})")
# The longest that a negotiation cycle takes by default. An older rejection is of another time.
RECENT = 1200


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
    numbered = ((_JOB_NUMBER.fullmatch(number_of(job)), idle_for) for job, idle_for in jobs)
    return joined((int(n[1]), int(n[2]), int(n[2]), idle_for) for n, idle_for in numbered if n)


def joined(pieces: Iterable[tuple[int, int, int, int]]) -> list[Span]:
    """Returns the fewest spans that cover these pieces, which are in order and shaped as a Span."""
    spans: list[list[int]] = []
    for cluster, first, last, idle_for in pieces:
        if spans and spans[-1][0] == cluster and spans[-1][2:] == [first - 1, idle_for]:
            spans[-1][2] = last
        else:
            spans.append([cluster, first, last, idle_for])
    return [Span(*span) for span in spans]


class JobKind(Struct, frozen=True, kw_only=True):
    """Idle jobs of one owner and schedd that are equal in all that matchmaking reads."""

    schedd: str
    owner: str
    # The schedd's clock when it answered.
    clock: int
    # The ids of the oldest few jobs, and how long each of all the jobs has been idle. Oldest first.
    jobs: Sequence[str]
    idle_for: Sequence[int]
    # The numbers of all the jobs.
    spans: Sequence[Span] = ()
    autocluster: int | None = None
    rejection: Rejection | None = None
    attributes: Attributes = {}

    @property
    def oldest(self) -> str:
        return self.jobs[0]

    @property
    def was_offered(self) -> bool:
        return self.rejection is not None and self.rejection.ago <= RECENT

    @property
    def seniority(self) -> tuple[int, list[str]]:
        """A sort key: the longest wait, then the lowest job number."""
        return -self.idle_for[0], [part.zfill(20) for part in number_of(self.oldest).split(".")]

    @property
    def autocluster_key(self) -> tuple[str, str, int | None]:
        return self.schedd, self.owner, self.autocluster

    def idle_at_least(self, seconds: int) -> int:
        return len([idle for idle in self.idle_for if idle >= seconds])


class Blocker(Struct, frozen=True):
    """A clause that keeps a job from a slot."""

    clause: str
    # Whose clause it is.
    side: Side
    # What the pool offers in its place, as part of a sentence.
    reason: str
    # Some slot meets the clause, but none that meets the other blockers. Removing it is one cure.
    conflicts: bool = False
    # The job's attribute that asks too much, and what it could ask instead.
    lower: tuple[str, str] | None = None


class Impasse(Struct, frozen=True, kw_only=True):
    """All that keeps a job from every slot, even in an empty pool."""

    # Empty when there is no slot at all.
    blockers: Sequence[Blocker]
    # A machine that could run the job without the blockers.
    machine: str = ""
    # The job's Requirements without the blockers.
    relaxed: str = ""


class FreeSlot(Struct, frozen=True):
    name: str
    # For how long it and the job have matched, however long the job itself has waited.
    matched_for: int
    cpus: int = 1


class Deferral(Struct, frozen=True):
    # Seconds from now, negative once they are past.
    opens_in: int
    closes_in: int
    repeats: bool

    @property
    def missed(self) -> bool:
        return self.closes_in <= 0 and not self.repeats


class Hiding(Struct, frozen=True):
    """The rejected job that hides another of its autocluster, and how the two differ."""

    behind: Rejection
    differences: dict[str, tuple[str, str]]


class Demand(Struct, frozen=True):
    """What the limits on users, groups and projects count a job as."""

    group: str = ""
    project: str = ""
    cpus: int = 1
    # As the job lists them, or "" if only a slot can tell. None if it has none.
    concurrency_limits: str | None = None
    scheduler_universe: bool = False
    # From its schedd: the scheduler universe jobs allowed to an owner, and all input transfers.
    scheduler_jobs_allowed: int | None = None
    uploads: int = 0


class Limits(Struct, frozen=True):
    """The result of testing a job against HTCondor's limits. Each entry is part of a sentence."""

    reached: tuple[str, ...] = ()
    # Limits that apply to this job, and of which the ads do not show whether they are reached.
    open: tuple[str, ...] = ()
    # Limits that could not be read at all. Most pools set none of them.
    unread: tuple[str, ...] = ()
    # Signs of why the negotiator may not get to the job, where no limit is reached.
    neglect: tuple[str, ...] = ()
    # The most jobs of one submitter that its schedd offers at a time, by the setting that says so.
    offers: tuple[tuple[int, str], ...] = ()

    def __add__(self, more: Limits) -> Limits:
        return Limits(*map(add, structs.astuple(self), structs.astuple(more), strict=True))


class Judgement(Struct, frozen=True, kw_only=True):
    kind: JobKind
    # A local or scheduler universe job, which takes no slot.
    on_schedd: bool = False
    # It takes only slots that are dedicated to its schedd, which `impasse` does not consider.
    parallel: bool = False
    impasse: Impasse | None = None
    free_slot: FreeSlot | None = None
    # Only for a job that is explained: the slots that could run it, and that meet each clause.
    suitable: Sequence[str] = ()
    breakdown: Breakdown | None = None
    # Why it is not known whether anything could run it, as the end of a sentence about jobs.
    unjudged: str = ""
    demand: Demand = Demand()
    # Limits on users and groups are tested only if the job has a free slot, or is being explained.
    limits: Limits = Limits()
    deferral: Deferral | None = None
    hiding: Hiding | None = None
    # Whether it could also go to another pool. It is assumed where the schedd would not say.
    flocks: bool = False

    @property
    def missed_deferral(self) -> bool:
        return self.deferral is not None and self.deferral.missed

    @property
    def awaits_negotiator(self) -> bool:
        in_window = not self.deferral or self.deferral.opens_in <= 0 < self.deferral.closes_in
        return in_window and not self.on_schedd

    @property
    def waited(self) -> int:
        """How long the negotiator could have started the oldest job."""
        idle = self.kind.idle_for[0]
        return min(idle, -self.deferral.opens_in) if self.deferral else idle

    @property
    def matched_for(self) -> int:
        return min(self.waited, self.free_slot.matched_for) if self.free_slot else 0


class ClauseCount(Struct, frozen=True):
    """How many slots of an empty pool meet a clause: alone, and with all those before it."""

    clause: str
    side: Side
    alone: int
    together: int
    # Why its value may be different when it counts. Such a clause is taken to be met.
    uncertain: str = ""


class Breakdown(Struct, frozen=True, kw_only=True):
    slots: int
    clauses: Sequence[ClauseCount]
    # The slots that could take it at this moment.
    free: int
    # What slots with free cores, which could otherwise run it, have too little of.
    short_of: Sequence[str] = ()
    # If no slot is known to meet every clause: what stands in the way on the closest slot.
    obstacle: str = ""
    # For a parallel job: the nodes that it wants, and the most that the suitable slots could hold.
    nodes: int = 0
    room_for_nodes: int = 0


class IdleJobs(Struct, frozen=True, kw_only=True):
    judgements: Sequence[Judgement] = ()
    # The grace of each enabled check of idle jobs that has one.
    graces: dict[str, int] = {}
    # The oldest job of each kind whose expressions are too large or slow to evaluate.
    skipped: Sequence[str] = ()
    # Daemons whose ads could not be analysed. Findings that need one neither open nor resolve.
    failed: frozenset[Source] = frozenset()
    # Schedds with more kinds of job than there was room or time for. Their findings do not resolve.
    unfinished: frozenset[Source] = frozenset()
    # What slots and schedds read of jobs, beyond what is always fetched.
    read_of_jobs: tuple[str, ...] = ()
    # Where no negotiator is listed: the age of the last accounting ad that one left behind.
    negotiated_ago: int | None = None

    def waiting(self, seconds: int) -> Iterator[Judgement]:
        return (j for j in self.judgements if j.awaits_negotiator and j.waited >= seconds)
