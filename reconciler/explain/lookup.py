"""Finds the job, slot or machine that a person means, and the jobs and slots joined to it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import field

from reconciler.model.ads import JOB_ON_A_SLOT, Ad, AdQuery, JobStatus
from reconciler.model.errors import UserError
from reconciler.model.names import host_of, schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, Target
from reconciler.model.text import classad_string, counted, shortened
from reconciler.sources.plan import schedds
from reconciler.sources.queries.generic import ask_for_ads
from reconciler.sources.queries.projections import one_of
from reconciler.sources.reader import Reader

_JOB_ID = re.compile(
    r"(?:(?P<schedd>[^#]+)#)?(?P<cluster>\d{1,10})(?:\.(?P<proc>\d{1,10})?)?(?:#(?P<date>\d+))?",
    re.ASCII,
)
_LONGEST_ID = 500
_CANDIDATES = 20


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


@dataclass(frozen=True)
class Focus:
    """The part of a pool that `explain` reads."""

    kind: Literal["job", "slot", "machine"]
    name: str
    # Every slot of the machines concerned, and every job that a view puts on one.
    slots: frozenset[str]
    jobs: frozenset[str]
    schedds: Sequence[Target]
    # For a job: its entry if it is in a queue, and the other jobs that the id also names.
    entry: Entry | None = None
    siblings: Sequence[str] = ()


class Lookup:
    def __init__(self, reader: Reader, pool: Snapshot) -> None:
        # `pool` holds the collectors' daemon ads.
        self._reader = reader
        self._schedds = schedds.locate(pool, reader.settings, refill_grace=0)
        self._collectors = [view.target for view in pool.answering_collectors()]
        self.unread: dict[Source, Failure | None] = {}

    def find(self, typed: str) -> Focus:
        """Returns what the id names. Raises UserError if nothing has it, or several things do."""
        typed = typed.strip()
        if not typed or len(typed) > _LONGEST_ID or not typed.isprintable():
            raise UserError("Name a job, slot or machine, such as 134.67, slot1@ep8 or ep8.")
        job_id = _JOB_ID.fullmatch(typed)
        return self._job(typed, job_id) if job_id else self._place(typed)

    def _job(self, typed: str, parts: re.Match[str]) -> Focus:
        chosen = _meant(parts["schedd"], [target.source.name for target in self._schedds])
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
            chosen = _meant(parts["schedd"], {schedd_of(entry.job) for entry in on_slots})
            found = [Entry(job=e.job) for e in on_slots if schedd_of(e.job) in chosen]
        if not found:
            raise self._missing(
                f"No queue or slot has job {typed}. If it has ended, see condor_history."
            )
        ids = sorted({entry.job for entry in found}, key=lambda job: (len(job), job))
        if len({schedd_of(job) for job in ids}) > 1:
            raise _ambiguous(typed, ids)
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

    def _place(self, typed: str) -> Focus:
        prefix, _, host = typed.rstrip(".").rpartition("@")
        slots = self._slots(_on_host("Name", [host]))
        on_it = f"({JOB_ON_A_SLOT}) && {_on_host('RemoteHost', [host])}"
        jobs = self._ask(self._schedds, AdQuery("schedd", "job", Entry, on_it))
        entries = [*jobs, *slots]
        names = {e.slot.lower(): e.slot for e in entries if e.slot}
        # A startd with a name of its own is typed as "name@host", and stands for its slots.
        as_slot = _meant(typed.rstrip("."), names.values()) if prefix else []
        if prefix and not as_slot:
            names = {low: name for low, name in names.items() if f"@{prefix.lower()}@" in low}
        meant = as_slot or _meant(host, {host_of(name) for name in names.values()})
        if not meant:
            raise self._missing(
                f"The pool has no slot or machine {typed}. condor_status lists those it has."
            )
        if len(meant) > 1:
            raise _ambiguous(typed, meant)
        here = {low for low in names if host_of(low) == host_of(meant[0]).lower()}
        ids = {e.job for e in entries if e.job and e.slot.lower() in here}
        # Its startd may run a job that no collector has heard of, from any schedd.
        return Focus(
            "slot" if as_slot else "machine",
            meant[0],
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
        workers, deadlines = self._reader.workers, self._reader.settings.deadlines
        replies = ask_for_ads(workers, [(query, t) for t in targets], deadlines.of).get(query, {})
        self.unread |= {source: r for source, r in replies.items() if isinstance(r, Failure)}
        return [*reply for reply in replies.values() if isinstance(reply, list)]

    def _missing(self, message: str) -> UserError:
        unread = [f"  {source} could not be asked: {why}." for source, why in self.unread.items()]
        return UserError("\n".join([message, *unread]))


def _meant(typed: str | None, names: Iterable[str]) -> list[str]:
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


def _ambiguous(typed: str, candidates: Sequence[str]) -> UserError:
    lines = [f"{typed} is ambiguous. Name one of these:"]
    lines += [f"  {shortened(name, _LONGEST_ID)}" for name in candidates[:_CANDIDATES]]
    if len(candidates) > _CANDIDATES:
        lines.append(f"  and {counted(len(candidates) - _CANDIDATES, 'other')}")
    return UserError("\n".join(lines))
