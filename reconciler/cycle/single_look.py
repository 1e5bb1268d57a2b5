"""Weakens or drops the suspicions that come from saved output.

Each file may hold any part of a pool, was saved at a moment of its own, and has no second look.
"""

from msgspec import structs

from reconciler.model.finding import Suspicion
from reconciler.model.names import startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import CollectorView, ScheddView, StartdView, View


def weigh(suspicion: Suspicion, pool: Snapshot) -> Suspicion | None:
    """Returns the suspicion, as probable if it compares files, or None if they explain it."""
    if pool.vouches.second_look:
        return suspicion
    views = [view for view in map(pool.view, suspicion.must_read) if view and view.answered]
    startds = [view for view in views if isinstance(view, StartdView)]
    if len(suspicion.must_read) == 1 and all(len(startd.processes) == 1 for startd in startds):
        return suspicion
    # A slots file may be of some machines only.
    collectors = [view for view in views if isinstance(view, CollectorView)]
    left_out = any(startd.name not in each.slots for each in collectors for startd in startds)
    if left_out or _changed_in_between(suspicion, pool, views):
        return None
    if suspicion.confidence == "probable":
        return suspicion
    # Every daemon has already answered, so the only way left to verify is on the live pool.
    return structs.replace(
        suspicion,
        confidence="probable",
        describe=lambda: structs.replace(suspicion.describe(), verify=()),
    )


def _changed_in_between(suspicion: Suspicion, pool: Snapshot, views: list[View]) -> bool:
    schedd = next((view for view in views if isinstance(view, ScheddView) and view.clock), None)
    if schedd is None:
        return False
    saved = [view.read_at for view in views if isinstance(view, StartdView) and view.clock]
    for job in filter(None, map(schedd.jobs.get, suspicion.subject.job_ids)):
        if saved and schedd.moment(job.shadow_started or job.entered_status) > min(saved):
            return True
    for name in {*suspicion.subject.slot_names, *suspicion.slot_names}:
        best = pool.slots.get(startd_of(name))
        if best and (slot := pool.named(best.slots, name)) and slot.entered_activity and slot.sent:
            changed = best.read_from.read_at - best.time_in_activity(slot)
            if changed > schedd.read_at:
                return True
    return False
