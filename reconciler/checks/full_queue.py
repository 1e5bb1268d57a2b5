"""A schedd or an owner is at, or close to, a limit past which the schedd refuses new jobs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import ClassVar, NamedTuple

from msgspec import field

from reconciler.checks.common.check import Check
from reconciler.model.action import Advice, Inspect
from reconciler.model.ads import Ad, AdQuery
from reconciler.model.finding import Description, Suspicion
from reconciler.model.memory import CheckState
from reconciler.model.snapshot import FollowUp, Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import Daemon, Subject
from reconciler.model.text import classad_string, command, counted

NAME = "full_queue"
# Shares of a limit. Jobs come and go, so a queue that refuses most is seldom exactly at its limit.
FULL, CLOSE, STILL_CLOSE = 0.99, 0.9, 0.85
# A collector's count of jobs can be minutes old, so the schedd is asked well before a limit.
WORTH_COUNTING = 0.5
REREAD_LIMITS_AFTER = 600
_SHOWN = 3


class Limits(Ad, frozen=True):
    of_schedd: str = field(default="", name="MAX_JOBS_SUBMITTED")
    of_owner: str = field(default="100000", name="MAX_JOBS_PER_OWNER")


class UserJobs(Ad, frozen=True):
    """A schedd's counts of one user's jobs. It keeps those of the scheduler universe apart."""

    user: str = field(name="User")
    owner: str = field(default="", name="Owner")
    jobs: int = field(default=0, name="NumJobs")
    idle: int = field(default=0, name="NumIdle")
    running: int = field(default=0, name="NumRunning")
    suspended: int = field(default=0, name="NumSuspended")
    held: int = field(default=0, name="NumHeld")
    completed: int = field(default=0, name="NumCompleted")
    removed: int = field(default=0, name="NumRemoved")
    on_schedd: int = field(default=0, name="NumSchedulerJobs")

    @property
    def total(self) -> int:
        return self.jobs + self.on_schedd


LIMITS = AdQuery("schedd", "configuration", Limits)
USERS = AdQuery("schedd", "user", UserJobs)
_STATES = {
    **{state: state for state in ("idle", "running", "suspended", "held", "completed", "removed")},
    "on_schedd": "in the scheduler universe",
}


class KnownLimits(CheckState, frozen=True):
    """Each schedd's limits, and when they were read."""

    stored: ClassVar[bool] = False
    schedds: dict[str, tuple[float, Limits]] = field(default_factory=dict)


class _Usage(NamedTuple):
    schedd: Source
    setting: str
    limit: int
    users: Sequence[UserJobs]
    # None if the limit is the whole schedd's.
    owner: str | None = None

    @property
    def jobs(self) -> int:
        return sum(user.total for user in self.users)


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for usage in _usages(pool):
        schedd, owner = usage.schedd, usage.owner
        key = f"{usage.users[0].user} on {schedd.name}" if owner else schedd.name
        near = STILL_CLOSE if pool.memory.suspects(NAME, key) else CLOSE
        if not 0 < near * usage.limit <= usage.jobs:
            continue
        full = usage.jobs >= FULL * usage.limit
        # What one user can bring about pages nobody.
        shared = 2 * max(user.total for user in usage.users) <= usage.jobs
        yield Suspicion(
            subject=Subject(owner) if owner else Daemon(schedd.name, "schedd"),
            key=key,
            fingerprint=(usage.limit, full),
            listed_by=schedd,
            must_read=frozenset({schedd}),
            blame=schedd,
            describe=partial(_describe, usage),
            severity="critical" if full and shared else "warning",
        )


def _usages(pool: Snapshot) -> Iterator[_Usage]:
    known = _remember(pool).schedds
    for schedd, users in pool.answers(USERS).items():
        limits = known[schedd.name][1]
        yield _Usage(schedd, "MAX_JOBS_SUBMITTED", _number(limits.of_schedd), users)
        for user in users:
            owner = user.owner or user.user.partition("@")[0]
            yield _Usage(schedd, "MAX_JOBS_PER_OWNER", _number(limits.of_owner), [user], owner)


def _number(setting: str) -> int:
    """Returns a limit, or 0 if it is not a plain number. A limit of 0 is set on purpose."""
    return int(setting) if setting.isdecimal() else 0


def _remember(pool: Snapshot) -> KnownLimits:
    before = pool.memory.state(NAME, KnownLimits).schedds
    read = {source.name: (pool.now, ads[0]) for source, ads in pool.answers(LIMITS).items() if ads}
    return KnownLimits({name: each for name, each in before.items() if name in pool.schedds} | read)


def _holds(pool: Snapshot, schedd: str, jobs: float) -> bool:
    """Returns whether a schedd may hold this many jobs, by its ad in a collector."""
    listed = pool.schedd_ad(schedd)
    return not listed or listed[1].queued_jobs is None or listed[1].queued_jobs >= jobs


def _limits_to_read(pool: Snapshot) -> dict[Source, str]:
    known = pool.memory.state(NAME, KnownLimits).schedds
    # Someone may be raising the limit of an open finding.
    found = {each.listed_by for (check, _), each in pool.memory.findings.items() if check == NAME}
    fresh = {name for name, (read, _) in known.items() if pool.now - read <= REREAD_LIMITS_AFTER}
    return {
        view.source: "true"
        for name, view in pool.schedds.items()
        if (name not in fresh or view.source in found) and _holds(pool, name, 1)
    }


def _near_a_limit(pool: Snapshot) -> dict[Source, str]:
    near = {}
    for name, (_, limits) in _remember(pool).schedds.items():
        lowest = min(filter(None, map(_number, (limits.of_schedd, limits.of_owner))), default=0)
        if lowest and _holds(pool, name, WORTH_COUNTING * lowest):
            near[Source("schedd", name)] = "true"
    return near


def _describe(usage: _Usage) -> Description:
    schedd, owner = usage.schedd.name, usage.owner
    counts = {words: sum(map(attrgetter(state), usage.users)) for state, words in _STATES.items()}
    states = {words: count for words, count in Counter(counts).most_common() if count > 0}
    largest = sorted((u for u in usage.users if u.total), key=lambda user: -user.total)[:_SHOWN]
    jobs, whose = counted(usage.jobs, "job"), ""
    if owner:
        holds = f"{owner} has {jobs} in {schedd}"
    else:
        holds = f"{schedd} has {jobs}"
        shares = ", ".join(f"{user.user} ({user.total:,})" for user in largest)
        whose = f" The largest owners: {shares}."
    refuses = "refuses" if usage.jobs >= usage.limit else "will soon refuse"
    only = ("-constraint", f"Owner == {classad_string(owner)}") if owner else ()
    listing = command("condor_q", "-name", schedd, "-allusers", "-batch", *only)
    return Description(
        summary=f"{holds}, and {usage.setting} is {usage.limit:,}, so the schedd {refuses} "
        f"{'their ' if owner else ''}new jobs. In the queue: "
        f"{', '.join(f'{count:,} {words}' for words, count in states.items())}.{whose}",
        actions=[
            Advice(f"Have the jobs that are no longer needed removed, or raise {usage.setting}."),
            Inspect("List what fills the queue", (listing,)),
        ],
        evidence={
            "setting": usage.setting,
            "limit": usage.limit,
            "queued": usage.jobs,
            "states": states,
        }
        | ({"owner": owner} if owner else {"owners": {u.user: u.total for u in largest}}),
        schedd=schedd,
    )


CHECK = Check(
    name=NAME,
    title="A queue is at or near a limit that refuses new jobs",
    suspect=suspect,
    reads=("schedd",),
    grace=300,
    follow_ups=(FollowUp(LIMITS, _limits_to_read), FollowUp(USERS, _near_a_limit)),
    remember=_remember,
)
