"""A machine has free cores, and would take no job of any kind on them, while jobs wait."""

from collections.abc import Iterator, Sequence
from functools import partial

from reconciler.checks.common import dark_machines, runs
from reconciler.checks.common.check import Check
from reconciler.model.action import Advice, Inspect
from reconciler.model.ads import Slot
from reconciler.model.closed_slots import ClosedSlot, Refusal
from reconciler.model.finding import Description, Loss, Suspicion
from reconciler.model.groups import gather
from reconciler.model.names import host_of, in_natural_order, startd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source
from reconciler.model.subject import Subject
from reconciler.model.text import command, counted

NAME = "closed_machine"


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    for collector, closed in pool.closed.listed.items():
        for name, refusing in gather((startd_of(each.name), each) for each in closed).items():
            # An open finding outlasts the queue, or it would come and go with every batch of jobs.
            standing = (NAME, name) in pool.memory.findings
            slots = _closed_slots(pool, collector, name, refusing)
            if not slots or not (standing or pool.waiting_jobs):
                continue
            refusals = {repr(each): each for slot in refusing for each in slot.refusals}
            clauses = sorted({each.clause for each in refusals.values()})
            yield Suspicion(
                subject=Subject(host_of(name)),
                key=name,
                # Its free cores grow as its jobs end, which must not restart a watch.
                fingerprint=(clauses, sum(slot.cpus for slot in slots) if standing else 0),
                listed_by=collector,
                must_read=frozenset({collector}),
                blame=Source("startd", name),
                collector_ads=tuple(slot.name for slot in slots),
                wait=0 if min(each.idle_for for each in refusing) >= grace else grace,
                describe=partial(_describe, pool, slots, list(refusals.values())),
            )


def _closed_slots(
    pool: Snapshot, collector: Source, startd: str, refusing: Sequence[ClosedSlot]
) -> list[Slot]:
    """Returns the broken slots of a startd, or its free slots if all of them are closed."""
    tried = (e for e in pool.listings.get(startd, ()) if e.collector.source in pool.closed.listed)
    listing = next(tried, None)
    if listing is None or listing.collector.source != collector or listing.newest.is_pilot:
        return []
    names = {each.name for each in refusing}
    unclaimed = [slot for slot in listing.slots if slot.state in ("Unclaimed", "Owner")]
    # A site may keep some slots of a machine closed by design.
    if not names.issuperset(slot.name for slot in unclaimed if slot.cpus):
        names = {each.name for each in refusing if each.refusals[0].broken}
    return sorted((s for s in unclaimed if s.name in names), key=lambda s: in_natural_order(s.name))


def _loss(pool: Snapshot, slots: list[Slot], switched_off: bool) -> Loss:
    # A slot that broke when the startd started is listed with no cores.
    startd = startd_of(slots[0].name)
    if not pool.listed_cores.get(startd) and (had := dark_machines.wasted(pool, startd)).cores:
        return Loss(startds=(had,))
    return runs.wasted(*slots, may_be_meant=switched_off)


def _describe(pool: Snapshot, slots: list[Slot], refusals: list[Refusal]) -> Description:
    machine, cores, first = slots[0].machine, sum(slot.cpus for slot in slots), refusals[0]
    waiting = pool.waiting_jobs
    demand = f" while {counted(waiting, 'job')} wait{'s' * (waiting == 1)}" if waiting else ""
    switched_off = any(each.switched_off for each in refusals)
    advice = "Mend what the clause tests, or the script or setting that gives its values."
    if switched_off:
        advice = "Set START again, or add an ignore rule if the machine is closed on purpose."
    elif first.broken:
        advice = "Its StartLog says what broke the slot. Mend that, and restart the startd."
    where = counted(cores, "free core") if cores else counted(len(slots), "slot")
    shown = [] if first.broken else [*first.values]
    return Description(
        summary=f"{machine} refuses every job on {where}{demand}: "
        f"{'; '.join({each.clause: _reason(each) for each in refusals}.values())}.",
        actions=[
            Advice(advice),
            Inspect(
                "See what its slots say now",
                (command("condor_status", machine, "-af:rh", "Name", "Requirements", *shown),),
            ),
        ],
        evidence={
            "clause": first.clause,
            "values": {name: value for each in refusals for name, value in each.values.items()},
            "broken": first.broken,
            "free_cores": cores,
            "waiting_jobs": waiting,
        },
        machine=machine,
        loss=_loss(pool, slots, switched_off),
    )


def _reason(refusal: Refusal) -> str:
    if refusal.broken:
        return f"the startd says it is broken ({refusal.clause})"
    values = ", ".join(f"{name} = {value}" for name, value in refusal.values.items())
    if [*refusal.values] == [refusal.clause]:
        return values
    return f"nothing can meet `{refusal.clause}`" + (f", since {values}" if values else "")


CHECK = Check(
    name=NAME,
    title="Machines refuse every job",
    suspect=suspect,
    reads=("collector",),
    # With the default interval and settle time, a closed rack pages within 5 minutes.
    grace=180,
    analysis="closed_slots",
)
