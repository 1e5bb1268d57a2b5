"""Reads a schedd's idle jobs, and sorts them into kinds of job."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from reconciler.matchmaking import policy, schedds
from reconciler.matchmaking.clauses import MAX_LENGTH
from reconciler.matchmaking.expressions import distinct
from reconciler.matchmaking.kinds import Member, read_from_the_other, sort_into_kinds, whole_number
from reconciler.matchmaking.schedds import ScheddPolicy
from reconciler.model.accounting import UserAd
from reconciler.model.ads import WITHHELD
from reconciler.model.groups import gather
from reconciler.model.idle import Attributes, JobKind, Rejection, spans_of
from reconciler.model.names import is_forged, number_of
from reconciler.model.source import Unreadable
from reconciler.sources.client import PoolClient
from reconciler.sources.queries.decoding import MAX_TEXT, decode
from reconciler.sources.queries.projections import every_attribute
from reconciler.workers.worker import Query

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
    policy: ScheddPolicy = ScheddPolicy()

    @property
    def flocks(self) -> bool:
        # Flocking is assumed where the schedd would not say.
        return self.policy.settings.get("FLOCK_TO") != ""


class IdleJobsQuery(Query, frozen=True):
    constraint: str
    read_by_slots: Sequence[str] = ()
    # A job that is to be a kind of its own.
    apart: str = ""

    def run(self, client: PoolClient) -> Queue:
        attributes = distinct(_OWN, _SHARED, self.read_by_slots)
        ads = client.ask(self.target, "job", attributes, self.constraint)
        kinds, skipped = [], []
        read = ALWAYS_READ | {name.lower() for name in self.read_by_slots}
        sorted_ads = sort_into_kinds(ads, _OWN, read)
        # A long reply takes seconds. On several clocks, another job would be oldest at each look.
        times = (whole_number(job["ServerTime"]) for each in sorted_ads for job in each.members)
        clock = max(times, default=0)
        for alike in sorted_ads:
            withheld = WITHHELD.lower() in alike.attributes
            if not withheld and "requirements" not in alike.attributes:
                continue
            too_large = sum(map(len, alike.attributes.values())) > MAX_LENGTH
            too_wide = not too_large and len(read_from_the_other(alike.attributes)) > MAX_NAMES
            refused = withheld or too_large or too_wide
            autoclusters = gather(
                ((job["AutoClusterId"], job["GlobalJobId"] == self.apart), job)
                for job in alike.members
                if _is_genuine(job) and whole_number(job["ServerTime"])
            )
            for jobs in autoclusters.values():
                kind = self._kind(alike.attributes, jobs, clock)
                if refused:
                    skipped.append(kind.oldest)
                else:
                    kinds.append(kind)
        if not kinds:
            return Queue(skipped=skipped)
        complete = len(kinds) <= MAX_KINDS
        return Queue(by_turns(kinds)[:MAX_KINDS], skipped, complete, self._policy(client, kinds))

    def _kind(self, attributes: Attributes, jobs: list[Member], clock: int) -> JobKind:
        def age(job: Member, attribute: str = "EnteredCurrentStatus") -> int:
            return max(0, clock - (whole_number(job[attribute]) or clock))

        def rejected_at(job: Member) -> int:
            # Only its owner can have dated one ahead, and it would look new for ever.
            time = whole_number(job["LastRejMatchTime"])
            return time if time <= clock else 0

        jobs.sort(key=lambda j: (-age(j), whole_number(j["ClusterId"]), whole_number(j["ProcId"])))
        last, rejection = max(jobs, key=rejected_at), None
        # A rejection outlives a later match and run.
        if rejected_at(last) >= max(1, clock - age(last)):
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

    def _policy(self, client: PoolClient, kinds: list[JobKind]) -> ScheddPolicy:
        universes = {kind.attributes.get("jobuniverse") for kind in kinds}
        any_local = not universes.isdisjoint(map(str, policy.STARTED_BY_SCHEDD))
        names = (*schedds.SETTINGS, *(schedds.SETTINGS_FOR_LOCAL_JOBS if any_local else ()))
        found = ScheddPolicy()
        with suppress(Unreadable):
            found = ScheddPolicy(client.configuration(self.target, names))
            if found.reads_owner:
                users = client.ask(self.target, "user", every_attribute(UserAd))
                found = ScheddPolicy(found.settings, decode(users, UserAd)[0])
        return found


def _is_genuine(job: Member) -> bool:
    # A user can give a job another's GlobalJobId, and a remedy would then be aimed at that.
    number = "" if job["ClusterId"] is None else f"{job['ClusterId']}.{job['ProcId']}"
    return isinstance(job["GlobalJobId"], str) and not is_forged(job["GlobalJobId"], number)


def by_turns(kinds: Iterable[JobKind]) -> list[JobKind]:
    """Orders kinds by turns of owners, and of their clusters, so that none uses up a limit."""
    by_cluster = gather(
        ((kind.owner, kind.schedd, number_of(kind.oldest).partition(".")[0]), kind)
        for kind in sorted(kinds, key=lambda kind: kind.seniority)
    )
    by_owner = gather((owner, cluster) for (owner, *_), cluster in by_cluster.items())
    return _interleaved(map(_interleaved, by_owner.values()))


def _interleaved(lists: Iterable[list[JobKind]]) -> list[JobKind]:
    turns = gather(*enumerate(each) for each in lists)
    return [*kinds for kinds in turns.values()]
