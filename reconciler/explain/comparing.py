"""Sets the views of a job, slot or machine side by side, and marks where they differ. Pure."""

from collections.abc import Iterator

from reconciler.checks.common import evidence
from reconciler.model import signals
from reconciler.model.ads import Slot
from reconciler.model.explanation import Comparison
from reconciler.model.names import host_of, in_natural_order
from reconciler.model.snapshot import Snapshot


def of_job(pool: Snapshot, job_id: str) -> list[Comparison]:
    job = pool.job(job_id)
    names = [job.slot] if job and job.running and job.slot and job.needs_slot else []
    names += [slot.name for slot in _all_slots(pool) if slot.job == job_id]
    distinct = {name.lower(): name for name in names}
    return [_compare(pool, name, job_id) for name in distinct.values() or [""]]


def of_place(pool: Snapshot, name: str) -> list[Comparison]:
    """Compares each slot of this name or machine with each job that any view puts on it."""
    pairs = [(slot.name, slot.job) for slot in _all_slots(pool)]
    pairs += [(job.slot, job.id) for job in pool.running_jobs() if job.slot]
    jobs_on: dict[str, tuple[str, set[str]]] = {}
    for slot, job in pairs:
        if name.lower() in (slot.lower(), host_of(slot).lower()):
            jobs_on.setdefault(slot.lower(), (slot, set()))[1].update([job] if job else [])
    return [
        _compare(pool, slot, job)
        for slot, jobs in sorted(jobs_on.values(), key=lambda pair: in_natural_order(pair[0]))
        for job in sorted(jobs) or [""]
    ]


def _all_slots(pool: Snapshot) -> list[Slot]:
    slots = [*startd.slots for startd in pool.startds.values()]
    return slots + [*ads for view in pool.collectors.values() for ads in view.slots.values()]


def _compare(pool: Snapshot, slot: str, job: str) -> Comparison:
    views = evidence.views(pool, slot, job)["views"]
    differences = sorted(set(_differences(pool, slot, job))) if slot else []
    return Comparison(slot or None, job or None, views, differences)


def _differences(pool: Snapshot, name: str, job_id: str) -> Iterator[str]:
    # A daemon that was not read disagrees with nobody.
    startd, copy = pool.startd_of(name), pool.copy_of(name)
    ads: list[Slot | None] = []
    if copy or pool.complete_collectors():
        ads.append(copy[1] if copy else None)
    if startd and startd.ok:
        ads.append(pool.own_ad(name))
    # What an ad lacks may have been cut from it, and contradicts nothing.
    states = {ad.state if ad else None for ad in ads} - {""}
    if len(states) > 1 or len({ad.activity for ad in ads if ad and ad.activity}) > 1:
        yield "state"
    elif len({ad.entered_activity for ad in ads if ad and ad.entered_activity}) > 1:
        yield "for"
    if len({ad.job if ad else "" for ad in ads if not (ad and ad.hides_its_job)} | {job_id}) > 1:
        yield "job"
    schedd = pool.schedd_of(job_id) if job_id else None
    if schedd and schedd.ok:
        job = schedd.jobs.get(job_id)
        left = job is None or signals.should_have_left_its_slot(job)
        if left or any(not ad or ad.state == "Unclaimed" for ad in ads):
            yield "state"
        elif job and job.running and job.slot.lower() != name.lower() and not job.parallel:
            yield "slot"
