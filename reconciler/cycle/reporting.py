"""Sums up a cycle as a Report."""

from collections import Counter
from datetime import datetime

from reconciler.checks.common.check import Check
from reconciler.config import Settings
from reconciler.cycle import silencing
from reconciler.cycle.runner import CheckRunner
from reconciler.model.finding import Closed
from reconciler.model.memory import Memory
from reconciler.model.names import host_of
from reconciler.model.ranking import by_worst_cause
from reconciler.model.report import CheckRun, Coverage, Machine, Report, Seen, SourceStatus
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, State
from reconciler.model.text import counted, duration
from reconciler.model.views import CollectorView, View


def report(
    pool: Snapshot,
    runner: CheckRunner,
    memory: Memory,
    closed: list[Closed],
    waited: float,
    today: datetime,
    settings: Settings,
) -> Report:
    order = {name: index for index, name in enumerate(runner.checks)}
    findings = sorted(
        (standing.finding for standing in memory.findings.values()),
        key=lambda f: (order[f.check], f.blame, f.key),
    )
    watched = Counter(name for name, _ in memory.watches)
    states = Counter(startd.state for startd in pool.startds.values())
    listed, answered = _listed_slots(pool), _what_was_read(pool)
    cores = sum(pool.listed_cores.values())
    return Report(
        finished=today,
        seconds=memory.clock - pool.began,
        settle_seconds=waited,
        findings=tuple(by_worst_cause(findings)),
        closed=tuple(closed),
        silences=tuple(pool.silences(today)),
        newly_silenced=silencing.newly_covered(
            [*findings, *(c.finding for c in closed)], pool.memory
        ),
        sources=tuple(
            SourceStatus(view.source.kind, view.name, view.state, _reason(view), view.seconds)
            for view in pool.views()
            if view.source.kind != "startd" or view.state is State.FAILED
        ),
        checks=tuple(
            CheckRun(
                name,
                runner.seconds[name],
                runner.errors.get(name) or _failed_analysis(check, pool),
                _unjudged(check, pool, answered, watched[name]),
            )
            for name, check in runner.checks.items()
        ),
        seen=Seen(
            schedds=len(pool.schedds),
            startds=len(listed),
            slots=sum(listed.values()),
            running_jobs=len(pool.running_jobs()),
        ),
        coverage=Coverage(
            startds=len(pool.startds),
            answered=states[State.OK],
            failed=states[State.FAILED],
            not_asked=states[State.NOT_ASKED] + states[State.EXCUSED],
            slots_verified=sum(len(startd.slots) for startd in pool.startds.values()),
        ),
        machines=_machines(pool),
        cores=cores,
        unlisted_cores=pool.cores_with(*finding.loss.startds for finding in findings) - cores,
        startd_query_seconds=tuple(s.seconds for s in pool.startds.values() if s.seconds),
        skipped_ads=sum(view.skipped_ads for view in pool.views()),
        partial=not pool.vouches.completeness,
        empty_scope=bool(settings.scope.machines) and not listed and _lacks_slots(pool),
        no_startd_answers=_no_startd_answers(pool),
    )


def _lacks_slots(pool: Snapshot) -> bool:
    """Returns whether no startd in scope answered, although the pool should have some."""
    # Elastic machines may all be gone by design, and saved output may hold only jobs.
    had_slots = bool(pool.left_out or pool.answering_collectors())
    return had_slots and not (pool.elastic or any(each.ok for each in pool.startds.values()))


def _no_startd_answers(pool: Snapshot) -> bool:
    """Returns whether some startd failed when it was last asked, and none answered then."""
    failed = False
    for startd in pool.startds.values():
        known = pool.memory.daemon(startd.source)
        if startd.ok or (
            startd.state is State.NOT_ASKED and known.last_answer and not known.failure
        ):
            return False
        backed_off = known.failure is not None and startd.failure is not None
        # In an elastic pool, a machine whose ads have lapsed has simply gone.
        gone = pool.elastic and startd.name not in pool.listings
        failed |= (startd.state is State.FAILED or backed_off) and not gone
    return failed


def _listed_slots(pool: Snapshot) -> dict[str, int]:
    listed: dict[str, int] = {}
    for collector in pool.collectors.values():
        for name, slots in collector.slots.items():
            listed[name] = max(len(slots), listed.get(name, 0))
    return listed


def _reason(view: View) -> str | None:
    if isinstance(view, CollectorView) and view.state is State.REFILLING:
        return f"started {duration(view.uptime)} ago, so it may not have every ad yet"
    return view.failure


def _failed_analysis(check: Check, pool: Snapshot) -> str | None:
    failed = check.not_analysed(pool)
    return f"the ads of {min(failed)} could not be analysed" if failed else None


def _what_was_read(pool: Snapshot) -> set[str]:
    answered: set[str] = {view.source.kind for view in pool.views() if view.answered}
    if answered & {"collector", "startd"}:
        answered.add("slot")
    if any(collector.clock for collector in pool.collectors.values()):
        answered.add("collector's clock")
    return answered


def _unjudged(check: Check, pool: Snapshot, answered: set[str], watched: int) -> str | None:
    if not (check.reads or pool.vouches.second_look):
        return "it needs a live pool"
    if lacking := [needed for needed in check.reads if needed not in answered]:
        return f"no {' and no '.join(lacking)} was read"
    gaps = list(check.unjudged(pool, check.grace or 0)) if check.unjudged else []
    for query in (*check.queries, *(each.query for each in check.follow_ups)):
        if Failure.NOT_SAVED in pool.replies.get(query, {}).values():
            gaps.append(f"its {query.ad_type} ads need a live pool or a new capture")
    for query, source, failure in check.unanswered(pool):
        if failure is not Failure.NOT_SAVED:
            gaps.append(f"{source} gave no {query.ad_type} ads ({failure})")
    if watched:
        gaps.append(f"{counted(watched, 'suspicion')} must be watched for longer, which `run` does")
    return "; ".join(gaps) or None


def _machines(pool: Snapshot) -> tuple[Machine, ...]:
    machines: dict[str, Machine] = {}
    for name, best in pool.slots.items():
        host, slots, verified = host_of(name), len(best.slots), best.startd.ok
        if other := machines.get(host):
            slots, verified = slots + other.slots, verified or other.verified
        age = skew = None
        if (listings := pool.listings.get(name)) and listings[0].newest.heard:
            age, skew = listings[0].age, listings[0].skew(best.startd)
        machines[host] = Machine(host, slots, age, skew, verified)
    return tuple(machine for _, machine in sorted(machines.items()))
