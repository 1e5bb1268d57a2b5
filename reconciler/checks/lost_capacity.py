"""Cores that the pool had are dark, closed or wasted. It sums up what the other checks found."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from statistics import fmean, median_low
from typing import NamedTuple

from reconciler.checks.common import dark_machines
from reconciler.checks.common.check import Check
from reconciler.model.action import Advice
from reconciler.model.finding import Cost, Description, Loss, Suspicion, WastedStartd
from reconciler.model.groups import gather
from reconciler.model.incident import some_of
from reconciler.model.names import host_of, in_natural_order, names_of_host
from reconciler.model.silence import About, covering
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import Subject
from reconciler.model.text import counted

NAME = "lost_capacity"
KEY = "pool"
DARK, MISSING = "dark", "missing"
_NAMED_IN_EVIDENCE = 1000
_WORDS = {DARK: "dark", MISSING: "expected and not listed"}


class _Lost(NamedTuple):
    """What one cause costs on one startd."""

    # DARK, MISSING or the name of a check.
    cause: str
    startd: str
    cores: int
    lasted: float
    may_be_meant: bool = False
    # A missing machine that was never seen is taken to be of the usual size.
    guessed: bool = False


def sum_up(
    pool: Snapshot, grace: int, costs: Sequence[Cost], today: datetime
) -> Iterator[Suspicion]:
    if not pool.vouches.completeness:
        return
    gone = [*_dark(pool)]
    gone += _missing(pool, grace, {each.startd for each in gone})
    lost = _without_ignored([*gone, *_wasted(costs, gone, today)], costs, pool, today)
    whole = [WastedStartd(each.startd, each.cores) for each in lost if each.cause in _WORDS]
    told = {cost.startd: cost.cores for cost in costs if cost.finding.loss.startds}
    had = told | {each.startd: each.cores for each in gone}
    total = _pool_cores(pool, [WastedStartd(*each) for each in had.items()])

    standing = pool.memory.findings.get((NAME, KEY))
    was_critical = standing is not None and standing.finding.severity == "critical"
    # Once it pages, one loss that takes the place of another need not wait its turn.
    lasting = [each for each in lost if was_critical or each.lasted >= grace]
    critical = _is_large([each for each in lasting if not each.may_be_meant], total)
    # A dark machine that has no finding of its own may have failed only one look.
    shown = [
        each
        for each in lost
        if standing or each.lasted >= grace or each.cause == MISSING or each.startd in told
    ]
    # A small loss needs this finding only if no other tells of it.
    untold = any(each.cause in _WORDS and each.startd not in told for each in shown)
    if untold or _is_large(shown, total):
        yield Suspicion(
            subject=Subject(pool.site.name),
            key=KEY,
            fingerprint=(total, sorted(each[:3] for each in lost)),
            listed_by=Source("pool", pool.site.name),
            must_read=frozenset(),
            blame=Source("pool", pool.site.name),
            severity="critical" if critical else "warning",
            lasted=grace if critical else 0,
            describe=partial(_describe, lost, whole, total, _age(pool, lost, grace)),
        )


def _is_large(lost: Sequence[_Lost], total: int) -> bool:
    several = len({host_of(each.startd) for each in lost}) > 1
    return several and 10 * sum(each.cores for each in lost) >= total


def _dark(pool: Snapshot) -> Iterator[_Lost]:
    for name, lasted in dark_machines.dark_startds(pool).items():
        yield _Lost(DARK, *dark_machines.wasted(pool, name), lasted)


def _missing(pool: Snapshot, grace: int, dark: set[str]) -> Iterator[_Lost]:
    """Yields the expected machines that no collector lists, and that do not answer."""
    if not pool.site.expected_machines:
        return
    here = {*dark, *pool.slots, *pool.listed_cores, *(each.name for each in pool.out_of_scope())}
    here |= {each.name for each in pool.memory.forgotten if each.kind == "startd"}
    absent = pool.site.expected_machines - {*names_of_host(name) for name in here}
    known = gather((host, name) for name in pool.startds for host in names_of_host(name))
    sizes = [each.cores for each in pool.memory.daemons.values() if each.cores]
    usual = median_low([*filter(None, pool.listed_cores.values())] or sizes or [1])
    standing = pool.memory.findings.get((NAME, KEY))
    before = {each.name for each in standing.finding.loss.startds} if standing else set()
    sure = bool(pool.complete_collectors())
    for machine in absent:
        seen = {name: pool.memory.daemon(Source("startd", name)) for name in known.get(machine, ())}
        name = max(seen, key=lambda each: seen[each].last_seen, default=machine)
        cores = seen[name].cores if seen else 0
        away = pool.now - (seen[name].last_seen if seen else 0)
        # One that was here a moment ago is given the time to restart.
        if name in before or (sure and (away >= grace or not seen)):
            yield _Lost(MISSING, name, cores or usual, away, guessed=not cores)


def _wasted(costs: Sequence[Cost], gone: Sequence[_Lost], today: datetime) -> Iterator[_Lost]:
    counted_whole = {each.startd for each in gone}
    for finding, startd, cores in costs:
        if finding.confidence == "confirmed" and not (finding.ignored or startd in counted_whole):
            lasted = max(0, (today - finding.began).total_seconds())
            meant = finding.loss.may_be_meant or finding.severity == "notice"
            yield _Lost(finding.check, startd, cores, lasted, meant)


def _without_ignored(
    lost: list[_Lost], costs: Sequence[Cost], pool: Snapshot, today: datetime
) -> list[_Lost]:
    """Leaves out a machine that a rule covers, or whose being dark is ignored in another check."""
    ignored = {cost.startd for cost in costs if cost.finding.ignored and cost.finding.loss.startds}
    # A rule that covers this whole finding must still leave it something to show.
    silences = pool.silences(today)
    if not covering(silences, About(NAME, pool.site.name, is_pool=True)):
        startds = {each.startd for each in lost}
        ignored |= {
            name for name in startds if covering(silences, About(NAME, name, host_of(name)))
        }
    return [each for each in lost if each.startd not in ignored]


def _pool_cores(pool: Snapshot, gone: Sequence[WastedStartd]) -> int:
    if pool.complete_collectors():
        return pool.cores_with(gone)
    # What a collector that is down or refilling lacks would make any loss look large.
    if standing := pool.memory.findings.get((NAME, KEY)):
        return int(standing.finding.evidence["pool_cores"])
    return pool.cores_with([*gone, *(dark_machines.wasted(pool, name) for name in pool.startds)])


def _describe(lost: list[_Lost], whole: list[WastedStartd], total: int, age: float) -> Description:
    cores = sum(each.cores for each in lost)
    by_cause = gather((each.cause, each) for each in lost)
    causes = sorted(
        (-sum(each.cores for each in of), cause, _machines(of)) for cause, of in by_cause.items()
    )
    parts = [
        f"{-less:,} {_WORDS.get(cause, f'in {cause}')} ({some_of(machines)})"
        for less, cause, machines in causes
    ]
    about = "About " if any(each.guessed for each in lost) else ""
    advice = "Mend the costliest cause first: each check that is named has findings of its own."
    if causes[0][1] in _WORDS:
        advice = "See what these machines share, such as power, a switch or a file system."
    return Description(
        summary=f"{about}{cores:,} of the pool's {counted(total, 'core')} "
        f"({cores / max(1, total):.0%}) {'does' if cores == 1 else 'do'} no useful work: "
        f"{'; '.join(parts)}.",
        actions=[Advice(advice)],
        evidence={
            "lost_cores": cores,
            "pool_cores": total,
            "machines": _machines(lost)[:_NAMED_IN_EVIDENCE],
            "causes": {
                cause: {"cores": -less, "machines": machines[:_NAMED_IN_EVIDENCE]}
                for less, cause, machines in causes
            },
        },
        loss=Loss(startds=tuple(whole)),
        age=age,
    )


def _age(pool: Snapshot, lost: Sequence[_Lost], grace: int) -> float:
    """Returns the mean age of the dark cores, so that an old small loss dates no new large one."""
    dark = [each for each in lost if each.cause == DARK and each.cores]
    if not dark:
        return min(grace, max(each.lasted for each in lost))
    ages = [dark_machines.dark_for(pool, each.startd, each.lasted) for each in dark]
    return fmean(ages, [each.cores for each in dark])


def _machines(lost: Sequence[_Lost]) -> list[str]:
    return sorted({host_of(each.startd) for each in lost}, key=in_natural_order)


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    if pool.site.expected_machines and not pool.complete_collectors():
        yield "the expected machines, while no collector is known to list them all"


CHECK = Check(
    name=NAME,
    title="The pool has lost cores",
    suspect=lambda pool, grace: (),
    sum_up=sum_up,
    reads=(),
    # With the default interval and settle time, a dark rack pages within 5 minutes.
    grace=180,
    unjudged=_unjudged,
)
