"""Makes up two weeks for the demo's pool, so that its history pages have something to show."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from reconciler.model.finding import Finding, Loss, Severity
from reconciler.model.source import Source
from reconciler.model.subject import AnySubject, Daemon, JobGroup, QueuedJob, SlotClaim
from reconciler.store.seeding import seed

_SCHEDD = Source("schedd", "ap1@pool.test")
_MACHINES, _SLOTS = 7, 4
_HOUR = 3600


class _Fault(NamedTuple):
    check: str
    # Hours: how long ago it began, and how long it lasted.
    ago: float
    lasted: float
    machines: tuple[int, ...]
    slots: int = 1
    severity: Severity = "warning"
    owner: str | None = None
    silence: str | None = None


_FAULTS = (
    _Fault("stuck_slot", 310, 14, (3,), slots=2),
    _Fault("unreachable_daemon", 262, 9, (5,)),
    _Fault("phantom_job", 205, 0.7, (1, 2), _SLOTS, "critical", "alice"),
    _Fault("stuck_slot", 153, 7, (3,), slots=2),
    _Fault("idle_claim", 131, 3.5, (4,), slots=3),
    # A rack loses power, and leaves phantoms when it comes back.
    _Fault("unreachable_daemon", 106, 5.5, (1, 2, 3, 4)),
    _Fault("phantom_job", 100.5, 0.6, (1, 2, 3, 4), _SLOTS, "critical", "alice"),
    _Fault("unmatchable_job", 90, 30, (), severity="notice", owner="carol"),
    _Fault("orphan_job", 75, 4, (2,), slots=2, owner="bob"),
    _Fault("unreachable_daemon", 54, 8, (5,), silence="new disks"),
    _Fault("stuck_slot", 30, 11, (3,), slots=3),
    _Fault("phantom_job", 9, 0.7, (6,), _SLOTS, "critical", "bob"),
)
_SUMMARIES = {
    "unreachable_daemon": "The startd {machine} does not answer: no route to host.",
    "phantom_job": "Job {job} is Running on {slot}, says the schedd, but its startd restarted.",
    "orphan_job": "{slot} runs job {job}, which is not in its schedd's queue.",
    "stuck_slot": "{slot} is stuck in Preempting/Killing.",
    "idle_claim": "{slot} is claimed, and runs no job.",
    "unmatchable_job": "No slot has the memory that 250 jobs ask for.",
}


def make_up(database: Path) -> None:
    now = datetime.now(UTC).replace(microsecond=0)
    past = (*_findings(number, fault, now) for number, fault in enumerate(_FAULTS, 100))
    end = int(now.timestamp())
    watched = [(end - 340 * _HOUR, end - 66 * _HOUR), (end - 63 * _HOUR, end)]
    seed(database, past, watched, _MACHINES * _SLOTS)


def _findings(cluster: int, fault: _Fault, now: datetime) -> Iterator[tuple[Finding, datetime]]:
    began, is_dark = now - timedelta(hours=fault.ago), fault.check == "unreachable_daemon"
    places = [(host, slot) for host in fault.machines for slot in range(1, fault.slots + 1)]
    for process, (host, number) in enumerate(places or [(0, 0)]):
        machine, job = f"ep{host}.pool.test", f"{cluster}.{process}"
        slot, job_id = f"slot{number}@{machine}", f"{_SCHEDD.name}#{job}#{began.timestamp():.0f}"
        subject: AnySubject = Daemon(machine, "startd") if is_dark else SlotClaim(slot)
        if fault.owner:
            subject = QueuedJob(job_id) if host else JobGroup(job_id, fault.owner)
        finding = Finding(
            check=fault.check,
            key=subject.name,
            subject=subject,
            machine=machine if host else None,
            schedd=_SCHEDD.name if fault.owner else None,
            severity=fault.severity,
            confidence="confirmed",
            since=began + timedelta(seconds=75 if is_dark or fault.owner else 660),
            began=began,
            summary=_SUMMARIES[fault.check].format(machine=machine, slot=slot, job=job),
            evidence={"source": "made up for the demo"} | {"owner": fault.owner or ""},
            remedy="",
            blame=Source("startd", machine) if host else _SCHEDD,
            loss=Loss(jobs=0 if host else 250),
            cores=_SLOTS if is_dark else int(bool(host)),
            ignored=fault.silence,
        )
        yield finding, began + timedelta(hours=fault.lasted)
