"""Fills a database from plain values."""

from datetime import UTC, datetime, timedelta

from reconciler.model.action import KillShadow
from reconciler.model.ads import Job, Slot
from reconciler.model.alerts import AlertMemory
from reconciler.model.finding import Closed, Finding, Loss, WastedSlot
from reconciler.model.memory import Memory, OpenFinding
from reconciler.model.report import Coverage, Report, Seen, SourceStatus
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.subject import JobRun
from reconciler.model.views import CollectorView, ScheddView, StartdView

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)
SCHEDD, COLLECTOR = Source("schedd", "ap1"), Source("collector", "cm1")


def job(number, run=1, **detail):
    machine = f"ep{number // 100}.example.org"
    return Job(
        id=f"ap1.example.org#{number}.0#1799000000",
        status=2,
        slot=f"slot1_{number % 100}@{machine}",
        claim=f"<192.0.2.1:9618?addrs=192.0.2.1-9618&alias={machine}>#1799000000#{run}{number}#...",
        shadow_starts=run,
        shadow_started=1_799_000_000 + run,
        **detail,
    )


def slot_of(job, **detail):
    state_key = {"state": "Claimed", "activity": "Busy", "entered_activity": job.shadow_started}
    return Slot(name=job.slot, job=job.id, claim=job.claim, cpus=1, **state_key, **detail)


def snapshot(jobs, asked=lambda startd: True, **slot_detail):
    """A pool whose three views agree on these jobs."""
    slots = {}
    for each in jobs:
        slots.setdefault(each.slot.partition("@")[2], []).append(slot_of(each, **slot_detail))
    return Snapshot(
        schedds={"ap1": ScheddView(source=SCHEDD, state=State.OK, jobs={j.id: j for j in jobs})},
        collectors={"cm1": CollectorView(source=COLLECTOR, state=State.OK, slots=slots)},
        startds={
            name: StartdView(source=Source("startd", name), state=State.OK, slots=own)
            if asked(name)
            else StartdView(source=Source("startd", name), state=State.NOT_ASKED)
            for name, own in slots.items()
        },
    )


def standing(number, since=NOON, **changes):
    """An open phantom, with texts as long as real ones."""
    lost = job(number)
    startd = Source("startd", lost.slot.partition("@")[2])
    says = {"state": "Claimed/Busy", "job": lost.id, "slot": lost.slot, "for": "21 min"}
    fields = {
        "check": "phantom_job",
        "key": lost.id,
        "subject": JobRun(lost.id, lost.slot, lost.claim, 1),
        "machine": startd.name,
        "schedd": "ap1",
        "severity": "warning",
        "confidence": "confirmed",
        "since": since,
        "began": since - timedelta(minutes=3),
        "summary": f"Job {number}.0 is Running on {lost.slot}, says ap1, but its startd restarted.",
        "evidence": {"views": dict.fromkeys(("schedd", "collector", "startd"), says)},
        "remedy": f"# This ends the run.\ncondor_vacate_job -name ap1 -fast {number}.0",
        "blame": startd,
        "actions": [KillShadow("ap1", "<192.0.2.9:9618>", lost.id, "", 1, 1, (), destroys="")],
        "loss": Loss([WastedSlot(lost.slot, lost.id, 1)], jobs=1),
        "cores": 1,
    }
    return OpenFinding(
        finding=Finding(**fields | changes),
        signature="0123456789abcdef",
        listed_by=SCHEDD,
        entry=f"1 {lost.claim}",
        must_read=frozenset({SCHEDD, startd}),
        verified=1.5,
    )


def save(store, now=NOON, open_=(), resolved=(), pool=None, alerts=None, days=90, **memory):
    """One cycle's save. Returns the memory that it stored."""
    report = Report(
        finished=now,
        seconds=1,
        settle_seconds=0,
        findings=tuple(each.finding for each in open_),
        closed=tuple(Closed(each.finding, "resolved") for each in resolved),
        sources=tuple(SourceStatus(*each, State.OK) for each in (COLLECTOR, SCHEDD)),
        checks=(),
        seen=Seen(0, 0, 0, 0),
        coverage=Coverage(startds=0, answered=0, failed=0, not_asked=0, slots_verified=0),
        machines=(),
        cores=100,
    )
    memory = Memory(findings={(s.finding.check, s.finding.key): s for s in open_}, **memory)
    retention = timedelta(days=days)
    store.save(report, memory, pool or Snapshot(), alerts or AlertMemory(), retention, interval=60)
    return memory
