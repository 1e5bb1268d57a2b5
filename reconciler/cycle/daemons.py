"""What is remembered of each daemon after a cycle. Pure."""

from typing import Any

from msgspec import structs

from reconciler.model.memory import KnownDaemon
from reconciler.model.names import behind_broker, endpoint, host_and_port
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.views import CollectorView, StartdView, View


def remember(pool: Snapshot, forget_after: float) -> dict[Source, KnownDaemon]:
    """A daemon that left the scope, or has been neither listed nor answering for long, is gone."""
    known = {}
    # While no collector answers, nothing can be said to have gone unlisted.
    blind = not any(collector.ok for collector in pool.collectors.values())
    for view in pool.views():
        present = view.answered or _is_listed(view, pool)
        daemon = _updated(view, pool, present or blind)
        if isinstance(view, StartdView) and (daemon.namesakes or len(view.processes) > 1):
            daemon = _with_namesakes(daemon, view, pool, forget_after)
        patience = 0 if pool.elastic and view.source.kind == "startd" else forget_after
        # A schedd that the settings expect is asked, and so suspected, however long it is away.
        if pool.now - daemon.last_seen <= patience or not view.address:
            known[view.source] = daemon
    return known


def unread_namesakes(source: Source, pool: Snapshot) -> list[str]:
    """Where another startd of this name once answered, and may still be alive."""
    old, view = pool.memory.daemons.get(source), pool.view(source)
    if not (old and old.namesakes and isinstance(view, StartdView)):
        return []
    accounted_for = {endpoint(address) for address in (view.address, *view.processes)}
    accounted_for |= {place for place, failure in view.tried.items() if failure is None}
    return [
        address
        for address in (old.address, *old.namesakes)
        if endpoint(address) not in accounted_for and not _is_gone(address, view, pool)
    ]


def _is_gone(address: str, view: StartdView, pool: Snapshot) -> bool:
    failure = view.tried.get(endpoint(address))
    # Behind a broker the host and port are private, and many machines may share them.
    if failure is Failure.DENIED_OR_GONE and not behind_broker(address):
        # A startd that restarts behind shared port, under any name, keeps only its host and port.
        answering = (each for startd in pool.startds.values() for each in startd.processes)
        return host_and_port(address) in map(host_and_port, answering)
    return failure in (Failure.REFUSED, Failure.REPLACED)


def _with_namesakes(
    daemon: KnownDaemon, view: StartdView, pool: Snapshot, forget_after: float
) -> KnownDaemon:
    answered, seen = view.processes[1:], daemon.namesakes_seen
    unread = unread_namesakes(view.source, pool)
    if seen is None or (answered and not unread):
        seen = pool.now
    if pool.now - seen > forget_after:
        unread = []
    return structs.replace(daemon, namesakes=(*answered, *unread), namesakes_seen=seen)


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
        changes |= _of_startd(view, pool)
    elif isinstance(view, CollectorView) and view.answered:
        count = len(view.slots)
        changes["count"] = count
        changes["count_rose"] = pool.now if count > old.count else old.count_rose
        changes["full_count"] = count if view.ok else old.full_count
    return structs.replace(old, **changes)


def _of_startd(view: StartdView, pool: Snapshot) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if listings := pool.listings.get(view.name):
        changes["advertised"] = True
    if not listings or view.ok or view.state is State.FAILED:
        changes["heard"] = listings[0].newest.heard if listings else 0
    if view.unadvertised is not None:
        changes["unadvertised_slots"] = view.unadvertised
    return changes
