"""Tells whether a cure's subject is still what was found, before the cure and after it."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import field

from reconciler.model import action as do
from reconciler.model.ads import Ad, DaemonAd, Job, JobStatus, Slot
from reconciler.model.groups import gather
from reconciler.model.names import startd_of
from reconciler.model.source import Source, Target
from reconciler.sources.client import PoolClient
from reconciler.sources.queries.decoding import decode
from reconciler.sources.queries.projections import every_attribute, one_of

# "changed" is neither what was found nor cured, such as a claim that is being vacated.
Sighting = Literal["same", "changed", "gone"]


class DrainingSlot(Slot, frozen=True):
    job_started: int = field(default=0, name="JobStart")
    draining: bool = field(default=False, name="Draining")
    accepts: bool | None = field(default=None, name="Requirements")

    @property
    def takes_no_job(self) -> bool:
        """Whether it drains, or is as a peaceful shutdown leaves it."""
        return self.draining or self.accepts is False or self.activity == "Retiring"


def look(client: PoolClient, cures: Sequence[do.AnyCure]) -> list[Sighting]:
    """Returns what is seen of each subject. The cures are of one type and have one target."""
    target = cures[0].target
    match cures[0]:
        case do.KillShadow() | do.ForceRemoveJob():
            of_jobs = [c for c in cures if isinstance(c, do.KillShadow | do.ForceRemoveJob)]
            jobs = read(client, target, "job", Job, one_of("GlobalJobId", (c.job for c in of_jobs)))
            return [of_job(cure, jobs) for cure in of_jobs]
        case do.VacateSlot():
            vacates = [cure for cure in cures if isinstance(cure, do.VacateSlot)]
            slots = read(client, target, "slot", Slot, one_of("Name", (c.slot for c in vacates)))
            return [_of_claim(cure, slots) for cure in vacates]
        case do.DrainMachine():
            return [of_machine(target, read(client, target, "slot", DrainingSlot))] * len(cures)
    return _of_ads(client, [cure for cure in cures if isinstance(cure, do.OfAd)])


def read[A: Ad](
    client: PoolClient, target: Target, ad_type: str, into: type[A], constraint: str = "true"
) -> list[A]:
    return decode(client.ask(target, ad_type, every_attribute(into), constraint), into)[0]


def of_job(cure: do.KillShadow | do.ForceRemoveJob, jobs: Iterable[Job]) -> Sighting:
    job = next((job for job in jobs if job.id == cure.job and not job.is_forged), None)
    if job is None:
        return "gone"
    if job.withheld:
        return "changed"
    if isinstance(cure, do.ForceRemoveJob):
        return "same" if job.status == JobStatus.REMOVED else "changed"
    found = cure.claim, cure.shadow_starts, cure.shadow_started
    if (job.claim, job.shadow_starts, job.shadow_started) != found:
        return "gone"
    return "same" if job.stage == cure.stage else "changed"


def of_machine(startd: Target, slots: Sequence[DrainingSlot]) -> Sighting:
    if not slots or any(startd_of(slot.name) != startd.source.name for slot in slots):
        return "changed"
    return "gone" if all(slot.takes_no_job for slot in slots) else "same"


def _of_claim(cure: do.VacateSlot, slots: Iterable[Slot]) -> Sighting:
    slot = next((slot for slot in slots if slot.name == cure.slot), None)
    if slot is None:
        return "gone"
    # One claim can run many jobs in turn, and one job twice.
    found = cure.claim, cure.job, cure.entered_activity
    if (slot.claim, slot.job, slot.entered_activity) == found:
        return "same"
    # A slot that is Preempting names no claim.
    is_ending = slot.state == "Preempting" and slot.job == cure.job
    return "changed" if is_ending or (slot.claim and slot.claim == cure.claim) else "gone"


def _of_ads(client: PoolClient, cures: Sequence[do.OfAd]) -> list[Sighting]:
    ad_type = "schedd" if cures[0].target.source.kind == "schedd" else "slot"
    heard: dict[tuple[str, str], list[int]] = {}
    for collector, names in gather((cure.collector, cure.ad) for cure in cures).items():
        target = Target(Source("collector", collector), collector)
        ads = read(client, target, ad_type, DaemonAd, one_of("Name", names))
        heard |= gather(((collector, ad.name.lower()), ad.heard) for ad in ads)
    copies = ((cure.heard, heard.get((cure.collector, cure.ad.lower()), [0])) for cure in cures)
    return ["same" if found in now else "gone" for found, now in copies]
