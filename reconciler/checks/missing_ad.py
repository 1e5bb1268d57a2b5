"""A startd or schedd answers, but a collector lacks its ad or some of its slots."""

from collections.abc import Iterator
from functools import partial

from reconciler.checks.common import collector_ads, evidence
from reconciler.checks.common.check import Check
from reconciler.model.ads import Slot
from reconciler.model.finding import Description, Suspicion
from reconciler.model.names import host_of, parent_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import State
from reconciler.model.subject import Daemon
from reconciler.model.text import counted
from reconciler.model.views import CollectorView, ScheddView, StartdView

NAME = "missing_ad"
# Three default update intervals, and more than the longest that large sites use.
REFILL_GRACE = 900
_SLOTS_IN_EVIDENCE = 20


def suspect(pool: Snapshot, grace: int) -> Iterator[Suspicion]:
    # The grace has already been applied: a collector within it is refilling, and so not ok.
    for collector in pool.collectors.values():
        if not collector.ok:
            continue
        for schedd in pool.schedds.values():
            if schedd.ok and collector.vouches.completeness and not _lists(collector, schedd):
                yield Suspicion(
                    subject=Daemon(schedd.name, "schedd"),
                    key=f"schedd {schedd.name} in {collector.name}",
                    listed_by=schedd.source,
                    must_read=frozenset({collector.source, schedd.source}),
                    blame=schedd.source,
                    describe=partial(_describe_schedd, collector, schedd),
                )
        for startd in pool.startds.values():
            unlisted = startd.state is State.NOT_ASKED and startd.name not in collector.slots
            if unlisted and pool.memory.daemon(startd.source).heard:
                # It was listed until now, so this suspicion has it asked out of turn.
                yield _suspicion(pool, collector, startd, [])
            elif startd.ok and (slots := _unlisted_slots(pool, collector, startd)):
                yield _suspicion(pool, collector, startd, slots)


def _unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    for collector in pool.collectors.values():
        if collector.state is State.REFILLING:
            yield f"{collector.source} is refilling"


def _lists(collector: CollectorView, schedd: ScheddView) -> bool:
    name = schedd.name
    return name in collector.schedds or name.lower() in map(str.lower, collector.schedds)


def _unlisted_slots(pool: Snapshot, collector: CollectorView, startd: StartdView) -> list[Slot]:
    listed = {ad.name for ad in collector.slots.get(startd.name, ())}
    slots = [slot for slot in startd.slots if slot.name not in listed]
    if not slots or len(startd.processes) > 1:
        return []
    known = pool.memory.daemon(startd.source)
    standing = pool.memory.suspects(NAME, _key(collector, startd))
    ours = standing or startd.name in pool.listings or known.advertised
    if not ours and (not collector.vouches.completeness or _is_flocked_to(pool, startd)):
        return []
    # A startd that did not say which slots it keeps from the collector may be keeping these.
    could_have_said = startd.detailed and startd.vouches.completeness
    if could_have_said and startd.unadvertised is None and not standing:
        return []
    by_design = known.unadvertised_slots if startd.unadvertised is None else startd.unadvertised
    slots = [slot for slot in slots if parent_of(slot.name) not in by_design]
    for listing in pool.listings.get(startd.name, ()):
        if listing.collector is collector:
            return [
                slot
                for slot in slots
                if not (
                    parent_of(slot.name) != slot.name.lower()
                    and collector_ads.may_be_on_its_way(listing, startd, slot.entered_activity)
                )
                and (startd.vouches.second_look or slot.entered_activity < listing.newest.sent)
            ]
    return slots


def _is_flocked_to(pool: Snapshot, startd: StartdView) -> bool:
    # A machine that no collector ever listed is ours only if a job matched it without flocking.
    jobs = [job for slot in startd.slots if (job := pool.job(slot.job))]
    return not jobs or any(job.remote_pool for job in jobs)


def _key(collector: CollectorView, startd: StartdView) -> str:
    return f"{startd.name} in {collector.name}"


def _suspicion(
    pool: Snapshot, collector: CollectorView, startd: StartdView, slots: list[Slot]
) -> Suspicion:
    # Dynamic slots come and go under the same names, so each must be the same claim both times.
    lasting = [slot.name for slot in slots if parent_of(slot.name) == slot.name.lower()]
    oldest = sorted((slot.entered_activity, slot.name, slot.claim) for slot in slots)[:1]
    return Suspicion(
        subject=Daemon(host_of(slots[0].name if slots else startd.name), "startd"),
        key=_key(collector, startd),
        fingerprint=sorted(lasting) or oldest,
        listed_by=collector.source if startd.name in collector.slots else startd.source,
        must_read=frozenset({collector.source, startd.source}),
        blame=startd.source,
        collector_ads=tuple(slot.name for slot in slots),
        describe=partial(_describe_startd, pool, collector, startd, slots),
    )


def _describe_startd(
    pool: Snapshot, collector: CollectorView, startd: StartdView, slots: list[Slot]
) -> Description:
    lacks = f"{len(slots):,} of its {counted(len(startd.slots), 'slot')}"
    return Description(
        summary=f"The startd {startd.name} answers, but collector {collector.name} lacks {lacks}, "
        "so no job can be matched to them there.",
        actions=[collector_ads.send_ads(startd, collector, min(slot.name for slot in slots))],
        evidence=evidence.views(pool, slots[0].name, collector=collector)
        | {
            "collector": collector.name,
            "missing": len(slots),
            "slots": [slot.name for slot in slots[:_SLOTS_IN_EVIDENCE]],
        },
        machine=slots[0].machine,
    )


def _describe_schedd(collector: CollectorView, schedd: ScheddView) -> Description:
    return Description(
        summary=f"The schedd {schedd.name} answers, but collector {collector.name} lacks its ad, "
        "so tools and the negotiator may not find it. It probably reports to another pool's "
        "collector only, or is refused by this one.",
        actions=[collector_ads.send_ads(schedd, collector, schedd.name)],
        evidence={
            "views": {"schedd": {"state": "answers"}, "collector": {"state": "no such ad"}},
            "collector": collector.name,
        },
        schedd=schedd.name,
    )


CHECK = Check(
    name=NAME,
    title="The collector lacks the ads of live daemons",
    suspect=suspect,
    repaired="by default",
    reads=("collector", "startd"),
    grace=REFILL_GRACE,
    unjudged=_unjudged,
)
