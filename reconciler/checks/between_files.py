"""What is left of a suspicion when the ads come from saved output.

Each file may hold any part of a pool, was saved at a moment of its own, and has no second look.
"""

from functools import partial

from msgspec import structs

from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import CollectorView, ScheddView, StartdView, View


def weigh(suspicion: Suspicion, pool: Snapshot) -> Suspicion | None:
    """None if the files account for it. Otherwise files that disagree confirm nothing."""
    views = [view for source in suspicion.needs if (view := pool.view(source)) and view.answered]
    startds = [view for view in views if isinstance(view, StartdView)]
    if len(suspicion.needs) == 1 and all(len(startd.processes) == 1 for startd in startds):
        return suspicion
    if _leaves_out(views, startds) or _changed_in_between(suspicion, pool, views):
        return None
    if suspicion.confidence == "probable":
        return suspicion
    explain = partial(_to_be_verified, suspicion)
    return structs.replace(suspicion, confidence="probable", explain=explain)


def _leaves_out(views: list[View], startds: list[StartdView]) -> bool:
    """A slots file may be of some machines only."""
    collectors = [view for view in views if isinstance(view, CollectorView)]
    return any(startd.name not in each.slots for each in collectors for startd in startds)


def _changed_in_between(suspicion: Suspicion, pool: Snapshot, views: list[View]) -> bool:
    """Whether the job or the slot changed after the file that disagrees with it was saved."""
    schedd = next((view for view in views if isinstance(view, ScheddView) and view.clock), None)
    if schedd is None:
        return False
    saved = [view.taken for view in views if isinstance(view, StartdView) and view.clock]
    for job in filter(None, map(schedd.jobs.get, suspicion.jobs)):
        if saved and schedd.moment(job.shadow_started or job.entered_status) > min(saved):
            return True
    for name in suspicion.slots:
        best = pool.slots.get(startd_of(name))
        if best and (slot := pool.named(best.slots, name)) and slot.entered_activity and slot.sent:
            changed = best.told_by.taken - best.age(slot, slot.entered_activity)
            if changed > schedd.taken:
                return True
    return False


def _to_be_verified(suspicion: Suspicion) -> Explanation:
    """Every daemon has already spoken, so what is left to do is to look at the live pool."""
    return structs.replace(suspicion.explain(), verify=None)
