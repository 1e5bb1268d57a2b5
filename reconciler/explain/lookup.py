"""Finds the job, slot, machine or user that a person means, and the jobs and slots joined to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import field

from reconciler.checks import refill_grace
from reconciler.explain import job_records
from reconciler.model.accounting import UserAd
from reconciler.model.ads import JOB_ON_A_SLOT, ON_A_SLOT, Ad, AdQuery, JobStatus
from reconciler.model.errors import UserError
from reconciler.model.job_past import JobRecord
from reconciler.model.names import host_of, schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, Target
from reconciler.model.text import classad_string, counted, duration, shortened
from reconciler.sources.plan import schedds
from reconciler.sources.plan.collectors import is_refilling
from reconciler.sources.queries.generic import ask_for_ads
from reconciler.sources.queries.projections import one_of
from reconciler.sources.reader import Reader

_JOB_ID = re.compile(
    r"(?:(?P<schedd>[^#]+)#)?(?P<cluster>\d{1,10})(?:\.(?P<proc>\d{1,10})?)?(?:#(?P<date>\d+))?",
    re.ASCII,
)
_LONGEST_ID = 500
_CANDIDATES = 20
_GRID_UNIVERSE = 9


class NotFound(UserError):
    """Nothing that was asked has this name."""


class _SlotEntry(Ad, frozen=True):
    job: str = field(default="", name="GlobalJobId")
    slot: str = field(default="", name="Name")


class Entry(_SlotEntry, frozen=True):
    slot: str = field(default="", name="RemoteHost")
    status: int = field(default=0, name="JobStatus")
    owner: str = field(default="", name="Owner")
    hold_reason: str = field(default="", name="HoldReason")
    autocluster: int = field(default=0, name="AutoClusterId")
    # What the negotiator says that slots read of a job.
    significant: str = field(default="", name="AutoClusterAttrs")
    # For a job that another system starts.
    universe: int = field(default=0, name="JobUniverse")
    managed: str = field(default="", name="Managed")
    managed_by: str = field(default="", name="ManagedManager")
    grid_status: str = field(default="", name="GridJobStatus")
    grid_down_since: int = field(default=0, name="GridResourceUnavailableTime")

    @property
    def in_grid_universe(self) -> bool:
        return self.universe == _GRID_UNIVERSE

    @property
    def is_started_elsewhere(self) -> bool:
        return _is_started_elsewhere(self.universe, self.managed)


class UsersJob(Ad, frozen=True):
    """One of perhaps 100,000 jobs, so it has few attributes that every job sets."""

    job: str = field(name="GlobalJobId")
    status: int = field(default=0, name="JobStatus")
    entered_status: int = field(default=0, name="EnteredCurrentStatus")
    server_time: int = field(default=0, name="ServerTime")
    hold_reason: str = field(default="", name="HoldReason")
    hold_code: int = field(default=0, name="HoldReasonCode")
    hold_subcode: int = field(default=0, name="HoldReasonSubCode")
    disconnected_at: int = field(default=0, name="JobDisconnectedDate")
    reconnect_attempt: int | None = field(default=None, name="JobCurrentReconnectAttempt")
    transfer_queued: bool = field(default=False, name="TransferQueued")
    managed: str = field(default="", name="Managed")
    universe: int = field(default=0, name="JobUniverse")

    @property
    def is_started_elsewhere(self) -> bool:
        return _is_started_elsewhere(self.universe, self.managed)

    @property
    def may_be_disconnected(self) -> bool:
        marked = self.disconnected_at or self.reconnect_attempt is not None
        return bool(marked) and self.status in ON_A_SLOT


@dataclass(frozen=True)
class Focus:
    """The part of a pool that `explain` reads."""

    kind: Literal["job", "slot", "machine", "user"]
    name: str
    # Every slot of the machines concerned, and every job that a view puts on one.
    slots: frozenset[str]
    jobs: frozenset[str]
    schedds: Sequence[Target]
    # For a job: its entry if it is in a queue, and the other jobs that the id also names.
    entry: Entry | None = None
    siblings: Sequence[str] = ()
    # For a job that only a history has.
    record: JobRecord | None = None
    # For a user: the jobs in all queues.
    queued: Sequence[UsersJob] = ()


class Lookup:
    def __init__(self, reader: Reader, pool: Snapshot) -> None:
        # `pool` holds the collectors' daemon ads.
        self._reader, self._pool = reader, pool
        self._schedds = schedds.locate(pool, reader.settings, refill_grace=0)
        self._collectors = [view.target for view in pool.answering_collectors()]
        self.unread: dict[Source, Failure | None] = {}

    def find(self, typed: str) -> Focus:
        """Returns the job, slot or machine. Raises NotFound, or UserError if there are several."""
        job_id = _JOB_ID.fullmatch(typed)
        return self._job(typed, job_id) if job_id else self._place(typed)

    def user(self, name: str) -> Focus | None:
        """Returns the user's jobs, or None if no schedd that answers knows of this user."""
        asked = self._readable(self._schedds)
        jobs = self._ask(asked, AdQuery("schedd", "job", UsersJob, of_user(name)))
        if not (jobs or self.knows_user(name)):
            return None
        unsure = frozenset(job.job for job in jobs if job.may_be_disconnected)
        waiting = {job.job for job in jobs if job.status == JobStatus.IDLE}
        needed = {schedd_of(job).lower() for job in unsure | waiting}
        again = [target for target in asked if target.source.name.lower() in needed]
        return Focus("user", name, frozenset(), unsure, again, queued=jobs)

    def knows_user(self, name: str) -> bool:
        """Returns whether a schedd has a record of this user, which takes no scan of its queue."""
        query = AdQuery("schedd", "user", UserAd, of_user(name))
        # A schedd that withholds these records may still show its jobs.
        replies = self._replies(self._readable(self._schedds), query)
        return any(isinstance(reply, list) and reply for reply in replies.values())

    def caveats(self) -> Iterator[str]:
        """Yields each reason why what was not found may exist all the same."""
        views, grace = self._pool.collectors.values(), refill_grace(self._reader.settings)
        unread = self.unread | {view.source: view.failure for view in views if not view.answered}
        for source, why in unread.items():
            yield f"{source} could not be asked: {why}."
        for view in views:
            if view.answered and is_refilling(view, self._pool, grace):
                yield (
                    f"{view.source} started {duration(view.uptime)} ago, "
                    "and may not list every schedd and slot yet."
                )
        if not any(view.schedds for view in views):
            yield "No collector lists a schedd that is in scope."

    def _job(self, typed: str, parts: re.Match[str]) -> Focus:
        chosen = meant(parts["schedd"], [target.source.name for target in self._schedds])
        asked = [target for target in self._schedds if target.source.name in chosen]
        wanted = f"ClusterId == {int(parts['cluster'])}"
        number = str(int(parts["cluster"]))
        if parts["proc"]:
            wanted += f" && ProcId == {int(parts['proc'])}"
        number += rf"[.]{int(parts['proc'])}" if parts["proc"] else "[.][0-9]+"
        pattern = f"#{number}#{parts['date']}$" if parts["date"] else f"#{number}#"
        queued = self._ask(asked, AdQuery("schedd", "job", Entry, wanted))
        found = [e for e in queued if re.search(pattern, e.job)]
        if not found:
            # It may have left its queue and still be on a slot.
            on_slots = self._slots(f"regexp({classad_string(pattern)}, GlobalJobId)")
            chosen = meant(parts["schedd"], {schedd_of(entry.job) for entry in on_slots})
            found = [Entry(job=e.job) for e in on_slots if schedd_of(e.job) in chosen]
        if not found:
            wanted += f" && regexp({classad_string(pattern)}, GlobalJobId)"
            return self._ended_job(typed, self._readable(asked), wanted)
        ids = sorted({entry.job for entry in found}, key=lambda job: (len(job), job))
        if len({schedd_of(job) for job in ids}) > 1:
            raise ambiguous(typed, ids)
        # Of a whole cluster, the job most likely to be asked about.
        waiting = (JobStatus.IDLE, JobStatus.HELD)
        entry = min(found, key=lambda e: (e.status not in waiting, len(e.job), e.job))
        on = self._slots(one_of("GlobalJobId", [entry.job]))
        machines = {host_of(name) for name in (entry.slot, *(e.slot for e in on)) if name}
        slots = self._slots(_on_host("Name", machines)) if machines else []
        schedd = schedd_of(entry.job).lower()
        return Focus(
            "job",
            entry.job,
            frozenset(e.slot for e in slots),
            frozenset({entry.job, *(e.job for e in slots if e.job)}),
            [t for t in self._readable(self._schedds) if t.source.name.lower() == schedd],
            entry if entry.status else None,
            [job for job in ids if job != entry.job],
        )

    def _ended_job(self, typed: str, asked: Sequence[Target], wanted: str) -> Focus:
        found, unread = job_records.ended(self._reader, asked, wanted)
        if len(found) > 1:
            raise ambiguous(typed, sorted(record.job for record in found.values()))
        if not found:
            lines = [
                f"No queue or slot has job {typed}, nor has the recent history of a schedd. "
                "condor_history searches further back."
            ]
            lines += [f"  The history of {source} could not be read." for source in unread]
            raise NotFound("\n".join(lines))
        [(schedd, record)] = found.items()
        return Focus("job", record.job, frozenset(), frozenset(), [schedd], record=record)

    def _place(self, typed: str) -> Focus:
        prefix, _, host = typed.rstrip(".").rpartition("@")
        slots = self._slots(_on_host("Name", [host]))
        on_it = f"({JOB_ON_A_SLOT}) && {_on_host('RemoteHost', [host])}"
        jobs = self._ask(self._schedds, AdQuery("schedd", "job", Entry, on_it))
        entries = [*jobs, *slots]
        names = {e.slot.lower(): e.slot for e in entries if e.slot}
        # A startd with a name of its own is typed as "name@host", and stands for its slots.
        as_slot = meant(typed.rstrip("."), names.values()) if prefix else []
        if prefix and not as_slot:
            names = {low: name for low, name in names.items() if f"@{prefix.lower()}@" in low}
        chosen = as_slot or meant(host, {host_of(name) for name in names.values()})
        if not chosen:
            raise NotFound(
                f"The pool has no slot or machine {typed}, and no such user. "
                "condor_status lists the machines, and condor_q -allusers the users."
            )
        if len(chosen) > 1:
            raise ambiguous(typed, chosen)
        here = {low for low in names if host_of(low) == host_of(chosen[0]).lower()}
        ids = {e.job for e in entries if e.job and e.slot.lower() in here}
        # Its startd may run a job that no collector has heard of, from any schedd.
        return Focus(
            "slot" if as_slot else "machine",
            chosen[0],
            frozenset(names[low] for low in here),
            frozenset(ids),
            self._readable(self._schedds),
        )

    def _readable(self, targets: Sequence[Target]) -> list[Target]:
        # A daemon that has failed once is not waited for again.
        return [target for target in targets if target.source not in self.unread]

    def _slots(self, constraint: str) -> list[_SlotEntry]:
        query = AdQuery("collector", "slot", _SlotEntry, constraint)
        return self._ask(self._readable(self._collectors), query)

    def _ask[A: Ad](self, targets: Sequence[Target], query: AdQuery[A]) -> list[A]:
        replies = self._replies(targets, query)
        self.unread |= {source: r for source, r in replies.items() if isinstance(r, Failure)}
        return [*reply for reply in replies.values() if isinstance(reply, list)]

    def _replies[A: Ad](
        self, targets: Sequence[Target], query: AdQuery[A]
    ) -> dict[Source, list[A] | Failure]:
        workers, deadlines = self._reader.workers, self._reader.settings.deadlines
        return ask_for_ads(workers, [(query, t) for t in targets], deadlines.of).get(query, {})


def checked(typed: str) -> str:
    """Returns the name without the space around it. Raises UserError if it can name nothing."""
    typed = typed.strip()
    if not typed or len(typed) > _LONGEST_ID or not typed.isprintable():
        raise UserError("Name a job, slot, machine or user: 134.67, slot1@ep8, ep8 or alice.")
    return typed


def is_job_id(typed: str) -> bool:
    return bool(_JOB_ID.fullmatch(typed))


def of_user(name: str) -> str:
    """Returns a constraint for the jobs, or the schedd's record, of alice or of alice@domain."""
    return one_of("User" if "@" in name else "Owner", [name])


def _is_started_elsewhere(universe: int, managed: str) -> bool:
    return universe == _GRID_UNIVERSE or managed == "External"


def meant(typed: str | None, names: Iterable[str]) -> list[str]:
    """Returns the name that was typed, in any case, or else all that it is short for."""
    if typed is None:
        return list(names)
    typed, names = typed.lower(), sorted({name.lower(): name for name in names}.values())
    exact = [name for name in names if name.lower() == typed]
    return exact or [name for name in names if name.lower().startswith((f"{typed}.", f"{typed}@"))]


def _on_host(attribute: str, hosts: Iterable[str]) -> str:
    """Returns a constraint for slot names on these hosts, which may be short names."""
    # A backslash does not survive the trip to a daemon, so any other character matches them all.
    loosely = (re.sub(r"[^\w-]", ".", host) for host in sorted(hosts))
    pattern = f"(^|@)({'|'.join(loosely)})([.][^@]*)?$"
    return f'regexp({classad_string(pattern)}, {attribute}, "i")'


def ambiguous(typed: str, candidates: Sequence[str]) -> UserError:
    lines = [f"{typed} is ambiguous. Name one of these:"]
    lines += [f"  {shortened(name, _LONGEST_ID)}" for name in candidates[:_CANDIDATES]]
    if len(candidates) > _CANDIDATES:
        lines.append(f"  and {counted(len(candidates) - _CANDIDATES, 'other')}")
    return UserError("\n".join(lines))
