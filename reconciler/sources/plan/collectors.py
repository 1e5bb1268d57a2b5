"""Tells whether a collector is still refilling after a restart."""

from dataclasses import replace

from msgspec import structs

from reconciler.model.snapshot import Snapshot
from reconciler.model.source import State
from reconciler.model.views import CollectorView

LONGEST_REFILL = 3600
# Every startd reports within this time at large sites, so a count that stood this long is final.
_LONGEST_UPDATE_INTERVAL = 740


def mark_refilling(pool: Snapshot, grace: int) -> Snapshot:
    views = {
        name: structs.replace(view, state=State.REFILLING)
        if view.ok and is_refilling(view, pool, grace)
        else view
        for name, view in pool.collectors.items()
    }
    return replace(pool, collectors=views)


def is_refilling(view: CollectorView, pool: Snapshot, grace: int) -> bool:
    if not (view.vouches.completeness and grace):
        return False
    if view.uptime < grace:
        return True
    known = pool.memory.daemon(view.source)
    if view.uptime >= LONGEST_REFILL or len(view.slots) >= known.full_count:
        return False
    rose = pool.began if len(view.slots) > known.count else known.count_rose
    return rose is not None and pool.began - rose < min(grace, _LONGEST_UPDATE_INTERVAL)
