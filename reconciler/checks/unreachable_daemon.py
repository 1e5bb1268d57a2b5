"""A collector or schedd does not answer, or a startd hangs or has stopped answering."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks import remedies
from reconciler.checks.check import Check
from reconciler.checks.copies import ORDERING_MARGIN
from reconciler.model.finding import Explanation, Suspicion
from reconciler.model.names import host_of, schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, State
from reconciler.model.text import comment, counted, duration
from reconciler.model.views import StartdView, View

NAME = "unreachable_daemon"
# A live schedd reports this often, and the collector drops an ad after three such periods.
UPDATE_INTERVAL = 300

_DENIED = "ALLOW_READ on that daemon, and the token or other credential of this account"
WHAT_TO_CHECK = {
    Failure.REFUSED: "whether the daemon is running, and its log for why it stopped",
    Failure.TIMED_OUT: "whether the host is up, the daemon hung, or a firewall is in the way",
    Failure.DENIED: _DENIED,
    Failure.DENIED_OR_GONE: f"whether the daemon is running, then {_DENIED}",
    Failure.CUT_OFF: "the daemon's log, and any proxy or firewall between here and there",
    Failure.NO_ROUTE: "whether the host is up, and the network between here and there",
    Failure.UNKNOWN_HOST: "the spelling of the host name, and DNS",
    Failure.NO_ADDRESS: "its log for why it stopped, and the name in scope.expected_schedds",
    Failure.REPLACED: "whether the daemon is running, or was renamed",
}


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    collectors = pool.collectors.values()
    every_collector_down = all(view.state is State.FAILED for view in collectors)
    for view in pool.views():
        # A crashed worker is our own fault, and says nothing of the daemon.
        if view.state is not State.FAILED or view.failure is Failure.CRASHED:
            continue
        listings, critical, lasted = [], False, _down_for(pool, view)
        if isinstance(view, StartdView):
            listings = pool.listings.get(view.name, [])
            if not _should_answer(pool, view):
                continue
        elif view.source.kind == "schedd":
            critical = not _is_alive(pool, view)
        elif critical := every_collector_down:
            lasted = min(_down_for(pool, each) for each in collectors)
        yield Suspicion(
            subject=view.name,
            key=str(view.source),
            same=None,
            listed_by=view.source,
            needs=frozenset({view.source}),
            blame=view.source,
            severity="critical" if critical else "warning",
            lasted=lasted,
            # A startd that is shutting down cleanly withdraws these ads.
            slots=tuple(slot.name for listing in listings for slot in listing.slots),
            explain=partial(_explain, pool, view),
        )


def _should_answer(pool: Snapshot, startd: StartdView) -> bool:
    """A firewall looks like a dead startd, but takes no connection and never let an answer by."""
    if pool.memory.suspects(NAME, str(startd.source)):
        return True
    known = pool.memory.daemons.get(startd.source)
    has_answered = known is not None and known.last_answer is not None and not pool.elastic
    return startd.name in pool.listings and (has_answered or bool(startd.hung))


def _failing_for(pool: Snapshot, view: View) -> float:
    known = pool.memory.daemons.get(view.source)
    return pool.now - (
        pool.began if not known or known.failing_since is None else known.failing_since
    )


def _silence(pool: Snapshot, view: View) -> int | None:
    """The age of a schedd's freshest ad."""
    listed = pool.schedd_ad(view.name) if view.source.kind == "schedd" else None
    return listed[0].age(listed[1].heard) if listed else None


def _down_for(pool: Snapshot, view: View) -> float:
    """A schedd's overdue ad lets a single `check` tell that it has long been down."""
    return max(_failing_for(pool, view), (_silence(pool, view) or 0) - UPDATE_INTERVAL)


def _is_alive(pool: Snapshot, view: View) -> bool:
    """Returns whether a schedd is up, and only we cannot read it."""
    if view.failure in (Failure.DENIED, Failure.CUT_OFF):
        return True
    silence = _silence(pool, view)
    if silence is None or silence >= 3 * UPDATE_INTERVAL:
        return False
    return silence + ORDERING_MARGIN < _failing_for(pool, view)


def _explain(pool: Snapshot, view: View) -> Explanation:
    kind, down_for = view.source.kind, _down_for(pool, view)
    advice = f"Check {WHAT_TO_CHECK[view.failure or Failure.TIMED_OUT]}."
    seen = f"has not answered for {duration(down_for)}: {view.failure}"
    if isinstance(view, StartdView) and view.hung:
        seen += ", although it takes connections"
        advice = "It is hung or overloaded. Check whether it is stopped, or waits on a file system."
    elif view.failure is Failure.NO_ADDRESS:
        seen = "is expected, but no collector lists it, so it could not be asked"
        if jobs := sum(schedd_of(job).lower() == view.name.lower() for job in pool.slot_of_job):
            seen += f"; slots here run {counted(jobs, 'job')} of it"
        advice = (
            "If it runs, it probably reports only to another pool, such as one that it flocks to: "
            f"check its COLLECTOR_HOST. Otherwise check {WHAT_TO_CHECK[view.failure]}."
        )
    remedy = comment(advice)
    if view.address:
        remedy = remedies.lines(remedy, remedies.ping(view.address))
    return Explanation(
        summary=f"The {kind} {view.name} {seen}. {advice}",
        remedy=remedy,
        evidence={
            "views": {kind: {"state": f"not read: {view.failure}"}},
            "kind": kind,
            "address": view.address,
            "reason": str(view.failure),
            "down_seconds": round(down_for),
        },
        machine=host_of(view.name) if kind == "startd" else None,
        schedd=view.name if kind == "schedd" else None,
    )


CHECK = Check(
    name=NAME,
    title="A daemon does not answer",
    suspect=suspect,
    reads=(),
    grace=300,
)
