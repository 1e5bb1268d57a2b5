"""Reads a schedd's idle jobs, in kinds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any, ClassVar

from msgspec import Struct

from reconciler.matchmaking import policy
from reconciler.matchmaking.clauses import MAX_LENGTH
from reconciler.matchmaking.expressions import distinct
from reconciler.matchmaking.kinds import Member, read_from_the_other, sort_into_kinds, whole_number
from reconciler.model.ads import WITHHELD
from reconciler.model.idle import Attributes, JobKind, Rejection, spans_of
from reconciler.model.names import number_of
from reconciler.sources.decoding import MAX_TEXT
from reconciler.sources.wire import Target, Unreadable, Wire

MAX_KINDS = 20_000
# Attributes of slots that one job may name.
MAX_NAMES = 200
LISTED_JOBS = 50

_OWN = (
    *("GlobalJobId", "ClusterId", "ProcId", "Owner", "EnteredCurrentStatus", "ServerTime"),
    *("AutoClusterId", "LastRejMatchTime", "LastRejMatchReason"),
)
# With what HTCondor's own slot policy reads, which saves most pools a second query.
_SHARED = (
    *policy.JOB_ATTRIBUTES,
    *("Requirements", "RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs", "RequireGPUs"),
)
# What every kind is told apart by, in lower case.
ALWAYS_READ = frozenset(name.lower() for name in ("Owner", *_SHARED))


class Queue(Struct, frozen=True):
    kinds: Sequence[JobKind] = ()
    skipped: Sequence[str] = ()
    complete: bool = True
    flocks: bool = False


@dataclass(frozen=True)
class IdleJobsQuery:
    """The jobs of one schedd that meet a constraint, in kinds."""

    returns: ClassVar[Any] = Queue
    target: Target
    deadline: float
    constraint: str
    read_by_slots: Sequence[str] = ()
    # A job that is to be a kind of its own.
    apart: str = ""

    def run(self, wire: Wire) -> Queue:
        attributes = distinct(_OWN, _SHARED, self.read_by_slots)
        ads = wire.ask(self.target, "job", attributes, self.constraint)
        kinds, skipped = [], []
        read = ALWAYS_READ | {name.lower() for name in self.read_by_slots}
        for alike in sort_into_kinds(ads, _OWN, read):
            withheld = WITHHELD.lower() in alike.attributes
            if not withheld and "requirements" not in alike.attributes:
                continue
            too_large = sum(map(len, alike.attributes.values())) > MAX_LENGTH
            too_wide = not too_large and len(read_from_the_other(alike.attributes)) > MAX_NAMES
            refused = withheld or too_large or too_wide
            autoclusters: dict[Any, list[Member]] = {}
            for job in alike.members:
                if _is_genuine(job) and whole_number(job["ServerTime"]):
                    key = job["AutoClusterId"], job["GlobalJobId"] == self.apart
                    autoclusters.setdefault(key, []).append(job)
            for jobs in autoclusters.values():
                kind = self._kind(alike.attributes, jobs)
                if refused:
                    skipped.append(kind.oldest)
                else:
                    kinds.append(kind)
        flocks = bool(kinds) and self._flocks(wire)
        return Queue(by_turns(kinds)[:MAX_KINDS], skipped, len(kinds) <= MAX_KINDS, flocks)

    def _kind(self, attributes: Attributes, jobs: list[Member]) -> JobKind:
        clock = max(whole_number(job["ServerTime"]) for job in jobs)

        def age(job: Member, attribute: str = "EnteredCurrentStatus") -> int:
            return max(0, clock - (whole_number(job[attribute]) or clock))

        jobs.sort(key=lambda j: (-age(j), whole_number(j["ClusterId"]), whole_number(j["ProcId"])))
        last = max(jobs, key=lambda job: whole_number(job["LastRejMatchTime"]))
        rejection = None
        # A rejection outlives a later match and run.
        if whole_number(last["LastRejMatchTime"]) >= max(1, clock - age(last)):
            reason = str(last["LastRejMatchReason"] or "").strip()[:MAX_TEXT]
            rejection = Rejection(last["GlobalJobId"], age(last, "LastRejMatchTime"), reason)
        return JobKind(
            schedd=self.target.source.name,
            owner=str(jobs[0]["Owner"] or "")[:MAX_TEXT],
            clock=clock,
            jobs=[job["GlobalJobId"][:MAX_TEXT] for job in jobs[:LISTED_JOBS]],
            idle_for=[age(job) for job in jobs],
            spans=spans_of((job["GlobalJobId"], age(job)) for job in jobs),
            autocluster=whole_number(jobs[0]["AutoClusterId"]) or None,
            rejection=rejection,
            attributes=attributes,
        )

    def _flocks(self, wire: Wire) -> bool:
        try:
            return bool(wire.configuration(self.target, ["FLOCK_TO"]).get("FLOCK_TO", "").strip())
        except Unreadable:
            return True


def _is_genuine(job: Member) -> bool:
    """A user can give a job another's GlobalJobId, and a remedy would then be aimed at that."""
    return isinstance(job["GlobalJobId"], str) and (
        job["ClusterId"] is None
        or number_of(job["GlobalJobId"]) == f"{job['ClusterId']}.{job['ProcId']}"
    )


def by_turns(kinds: Iterable[JobKind]) -> list[JobKind]:
    """Owners take turns, each with its longest wait first, so that none can use up a limit."""
    by_owner: dict[str, list[JobKind]] = {}
    for kind in sorted(kinds, key=lambda kind: (-kind.idle_for[0], number_of(kind.oldest))):
        by_owner.setdefault(kind.owner, []).append(kind)
    return [kind for kind in chain.from_iterable(zip_longest(*by_owner.values())) if kind]
