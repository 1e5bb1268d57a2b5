"""Updates what is remembered of each daemon after a cycle."""

import math
from typing import Any

from msgspec import structs

from reconciler.checks.common import dark_machines
from reconciler.model.memory import KnownDaemon
from reconciler.model.names import endpoint, names_of_host
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.views import CollectorView, ScheddView, StartdView, View


def remember(pool: Snapshot, forget_after: float) -> dict[Source, KnownDaemon]:
    """Returns the daemons that are in scope, and have lately been listed or have answered."""
    known = {}
    # While no collector answers, nothing can be said to have gone unlisted.
    blind = not pool.complete_collectors()
    dark = dark_machines.dark_startds(pool)
    for view in pool.views():
        if pool.is_forgotten(view.source):
            continue
        present = view.answered or _is_listed(view, pool)
        daemon = _updated(view, pool, present or blind)
        several = isinstance(view, StartdView) and view.trusted and len(view.processes) > 1
        if isinstance(view, StartdView) and (daemon.namesakes or several):
            daemon = _with_namesakes(daemon, view, pool, forget_after)
        patience = forget_after
        if isinstance(view, StartdView):
            daemon = _with_capacity(daemon, view, pool, dark.get(view.name))
            if not pool.site.expected_machines.isdisjoint(names_of_host(view.name)):
                patience = math.inf if daemon.cores else patience
            elif pool.elastic:
                patience = 0
        # A schedd that the settings expect is asked, and so suspected, however long it is away.
        if pool.now - daemon.last_seen <= patience or not view.address:
            known[view.source] = daemon
    return known


def unread_namesakes(source: Source, pool: Snapshot) -> list[str]:
    old, view = pool.memory.daemon(source), pool.view(source)
    if not (old.namesakes and isinstance(view, StartdView)):
        return []
    accounted_for = {endpoint(address) for address in (view.address, *view.processes)}
    accounted_for |= {place for place, failure in view.tried.items() if failure is None}
    return [
        address
        for address in (old.address, *old.namesakes)
        if endpoint(address) not in accounted_for and not pool.has_left(view, address)
    ]


def _with_namesakes(
    daemon: KnownDaemon, view: StartdView, pool: Snapshot, forget_after: float
) -> KnownDaemon:
    answered, seen = view.processes[1:] if view.trusted else (), daemon.namesakes_seen
    unread = unread_namesakes(view.source, pool)
    if seen is None or (answered and not unread):
        seen = pool.now
    if pool.now - seen > forget_after:
        unread = []
    return structs.replace(daemon, namesakes=(*answered, *unread), namesakes_seen=seen)


def _with_capacity(
    daemon: KnownDaemon, view: StartdView, pool: Snapshot, dark_for: float | None
) -> KnownDaemon:
    unheard = dark_machines.is_unheard(pool, view)
    listed = None if dark_for is not None or unheard else pool.listed_cores.get(view.name)
    return structs.replace(
        daemon,
        cores=listed or dark_machines.wasted(pool, view.name).cores,
        may_leave=dark_machines.may_leave(pool, view),
        unheard=unheard,
        dark_since=None if dark_for is None else pool.now - dark_for,
    )


def _is_listed(view: View, pool: Snapshot) -> bool:
    if view.source.kind == "schedd":
        return pool.schedd_ad(view.name) is not None
    return view.source.kind == "collector" or view.name in pool.listings


def _updated(view: View, pool: Snapshot, seen: bool) -> KnownDaemon:
    old = pool.memory.daemons.get(view.source) or KnownDaemon(address="", last_seen=pool.now)
    changes: dict[str, Any] = {"address": view.address}
    if seen:
        changes["last_seen"] = pool.now
    if view.answered:
        changes |= {"last_asked": pool.now, "last_answer": pool.now}
        changes |= {"failing_since": None, "failure": None}
    elif view.state is State.FAILED:
        since = pool.now if old.failing_since is None else old.failing_since
        changes |= {"last_asked": pool.now, "failing_since": since, "failure": view.failure}
    if isinstance(view, StartdView):
        changes |= _of_startd(view, old, pool)
    elif isinstance(view, ScheddView) and view.ok:
        listed = pool.schedd_ad(view.name)
        changes["was_empty"] = not view.jobs and listed is not None and listed[1].queued_jobs == 0
    elif isinstance(view, CollectorView) and view.answered:
        count = len(view.slots)
        changes["count"] = count
        changes["count_rose"] = pool.now if count > old.count else old.count_rose
        changes["full_count"] = count if view.ok else old.full_count
    return structs.replace(old, **changes)


def _of_startd(view: StartdView, old: KnownDaemon, pool: Snapshot) -> dict[str, Any]:
    listings, asked = pool.listings.get(view.name), view.ok or view.state is State.FAILED
    changes: dict[str, Any] = {"signals": pool.signals_of(view)}
    if asked:
        changes["hung"] = bool(view.hung)
    if listings:
        changes["advertised"] = True
    if asked or not listings:
        changes["heard"] = listings[0].newest.heard if listings else 0
    if view.unadvertised is not None:
        changes["unadvertised_slots"] = view.unadvertised
    # An address that a job gave must not pass for an address that a collector listed.
    if not view.trusted and (listings or old.advertised):
        changes["address"] = listings[0].newest.address if listings else old.address
    return changes
