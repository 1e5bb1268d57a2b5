"""Snapshots from plain values, for what real daemons take too long to reach.

Every clock reads `NOW` unless a test says otherwise, and times are given as seconds ago.
"""

from reconciler.cycle import policy
from reconciler.model.ads import Job, Slot
from reconciler.model.memory import Memory
from reconciler.model.names import endpoint, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import CollectorView, ScheddView, StartdView

NOW = 1_800_000_000
ADDRESS = "<192.0.2.1:9618>"
JOB = "ap1#1.0#1"
CLAIM = f"{ADDRESS}#1#1#..."
BUSY = {"state": "Claimed", "activity": "Busy", "job": JOB, "claim": CLAIM}


def ago(seconds):
    return NOW - seconds


def slot(name="slot1@ep1", age=0, changed=5000, skew=0, **fields):
    """An ad that was sent `age` seconds ago, of a slot that last changed `changed` seconds ago."""
    usual = {
        "state": "Unclaimed",
        "activity": "Idle",
        "address": ADDRESS,
        "entered_activity": ago(changed) + skew,
        "sent": ago(age) + skew,
        "heard": ago(age),
    }
    return Slot(name, **usual | fields)


def job(running_for=4000, **fields):
    began = ago(running_for)
    usual = {"status": 2, "slot": "slot1@ep1", "claim": CLAIM, "shadow_started": began}
    return Job(**{"id": JOB, "started": began, "executing_since": began} | usual | fields)


def collector(*slots, name="cm1", **fields):
    by_startd = {}
    for each in slots:
        by_startd.setdefault(startd_of(each.name), []).append(each)
    usual = {"state": State.OK, "clock": NOW, "uptime": 86_400, "slots": by_startd}
    return CollectorView(source=Source("collector", name), address=name, **usual | fields)


def schedd(*jobs, **fields):
    usual = {"state": State.OK, "clock": NOW, "address": "<192.0.2.9:9618>"}
    jobs = {each.id: each for each in jobs}
    return ScheddView(source=Source("schedd", "ap1"), jobs=jobs, **usual | fields)


def startd(*slots, **fields):
    """One that answered."""
    first = slots[0]
    usual = {
        "address": first.address,
        "clock": first.sent,
        "tried": {endpoint(first.address): None},
        "processes": [first.address],
    }
    source = Source("startd", startd_of(first.name))
    return StartdView(source=source, state=State.OK, slots=slots, **usual | fields)


def silent(kind="startd", name="ep1", state=State.FAILED, failure=Failure.TIMED_OUT):
    view = {"startd": StartdView, "schedd": ScheddView, "collector": CollectorView}[kind]
    return view(source=Source(kind, name), state=state, address=ADDRESS, failure=failure)


def snapshot(*views, known=None, **fields):
    def of_kind(kind):
        return {view.name: view for view in views if view.source.kind == kind}

    return Snapshot(
        collectors=of_kind("collector"),
        schedds=of_kind("schedd"),
        startds=of_kind("startd"),
        **{"memory": Memory(daemons=known or {})} | fields,
    )


def suspicions(check, *views, **fields):
    """What a check's module suspects of these views, with its default grace, as graded."""
    pool = snapshot(*views, **fields)
    found = check.CHECK.suspect(pool, check.CHECK.grace or 0)
    return policy.graded(found, check.CHECK, pool)
