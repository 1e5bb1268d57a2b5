"""Decides which schedds to read."""

from dataclasses import replace

from reconciler.config import Settings
from reconciler.model.names import address_in, bracketed
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, Target
from reconciler.model.views import ScheddView
from reconciler.sources.plan.collectors import is_refilling

# The ad of a schedd that died lingers for at least twice as long.
_WITHDRAWN_WITHIN = 300


def locate(pool: Snapshot, settings: Settings, refill_grace: int) -> list[Target]:
    """Finds schedds through collectors, the settings and memory, in that order of trust."""
    found: dict[str, Target] = {}

    def add(name: str, address: str) -> None:
        if not (known := found.get(name.lower())) or not known.address:
            found[name.lower()] = Target(Source("schedd", name), address)

    collectors = pool.collectors.values()
    for name in sorted({*collector.schedds for collector in collectors}):
        if listed := pool.schedd_ad(name):
            add(name, address_in(listed[1].address))
    # With no address, an expected schedd fails, which is a fault only if a collector is complete.
    complete = any(c.answered and not is_refilling(c, pool, refill_grace) for c in collectors)
    for expected in settings.scope.expected_schedds:
        if expected.address or complete:
            add(expected.name, bracketed(expected.address) if expected.address else "")
    for source, known in pool.memory.daemons.items():
        if source.kind == "schedd" and known.address:
            add(source.name, known.address)
    left_out = {source.name.lower() for source in pool.out_of_scope() if source.kind == "schedd"}
    return [target for name, target in found.items() if name not in left_out]


def without_retired(pool: Snapshot, settings: Settings) -> Snapshot:
    """Leaves out each schedd that was forgotten, or shut down empty and is not expected."""
    expected = {each.name.lower() for each in settings.scope.expected_schedds}
    complete = bool(pool.complete_collectors())

    def is_retired(view: ScheddView) -> bool:
        known = pool.memory.daemon(view.source)
        if pool.is_forgotten(view.source):
            return True
        if not complete or view.failure not in (Failure.REFUSED, Failure.DENIED_OR_GONE):
            return False
        if view.name.lower() in expected or pool.schedd_ad(view.name) or known.last_answer is None:
            return False
        return known.was_empty and known.last_seen - known.last_answer < _WITHDRAWN_WITHIN

    kept = {name: view for name, view in pool.schedds.items() if not is_retired(view)}
    return pool if len(kept) == len(pool.schedds) else replace(pool, schedds=kept)
