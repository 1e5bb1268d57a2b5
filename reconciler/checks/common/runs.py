"""What the checks of running work have in common: how a run starts and ends on its slot."""

from collections.abc import Iterator

from reconciler.model import signals
from reconciler.model.action import Inspect, KillShadow, VacateSlot
from reconciler.model.ads import Job, Slot
from reconciler.model.finding import Loss, WastedSlot
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.subject import JobRun
from reconciler.model.text import command, counted
from reconciler.model.views import ScheddView

# A starter first reports its processes 8 s into a job. The report is late after twice that,
# and after a minute a count of 0 can be believed.
REPORT_DUE = 16
FIRST_REPORT = 60
_DEFAULT_VACATE_TIME = 600


def grace_to_vacate(slot: Slot, grace: int) -> int:
    """Returns the grace, plus any time to vacate that the machine gives beyond the default."""
    return grace + max(0, slot.max_vacate_time - _DEFAULT_VACATE_TIME)


def has_no_process(pool: Snapshot, best: BestSlots, slot: Slot) -> bool:
    # Only the startd's own answer tells, since a collector keeps a healthy job's first count of 0.
    counted_none = best.startd.ok and slot.processes == 0
    return counted_none and signals.counts_processes(pool.signals_of(best.startd), slot)


def may_be_clearing_up(best: BestSlots, slot: Slot) -> bool:
    """Returns whether the job may have ended. Its slot names it until the sandbox is deleted."""
    if slot.state == "Preempting":
        return not slot.processes
    return slot.processes == 0 and best.time_in_activity(slot) > FIRST_REPORT


def subject(job: Job) -> JobRun:
    return JobRun(job.id, job.slot, job.claim, job.shadow_starts)


def wasted(*slots: Slot, jobs: int = 0, may_be_meant: bool = False) -> Loss:
    lost = [WastedSlot(slot.name, slot.job, slot.cpus or 1) for slot in slots]
    return Loss(lost, jobs, may_be_meant=may_be_meant)


def slots_held(pool: Snapshot, job_id: str) -> list[Slot]:
    """Returns the slot that says it has the job, with its cores, which a narrow read lacks."""
    slot = pool.slot_of_job.get(job_id)
    copy = pool.copy_of(slot.name) if slot else None
    return [copy[1] if copy and copy[1].job == job_id else slot] if slot else []


def kill_shadow(schedd: ScheddView, job: Job, destroys: str) -> KillShadow:
    run = job.claim, job.shadow_starts, job.shadow_started, job.stage
    return KillShadow(schedd.name, schedd.address, job.id, *run, destroys=destroys)


def vacate(best: BestSlots, slot: Slot, destroys: str) -> VacateSlot:
    claim = slot.name, slot.claim, slot.job, slot.entered_activity
    return VacateSlot(best.startd.name, best.startd.address, *claim, destroys=destroys)


def ask_startd(machine: str, address: str, why: str = "The ad may just be stale.") -> Inspect:
    attributes = ("-af", "Name", "State", "Activity", "GlobalJobId")
    return Inspect(
        f"{why} On {machine}, or a host that can reach it, ask the startd",
        (command("condor_status", "-direct", address or machine, *attributes),),
    )


def unjudged(pool: Snapshot, grace: int) -> Iterator[str]:
    """Yields how many slots went unjudged because only a cut-down ad of them was read."""
    copies = (*best.slots for best in pool.slots.values() if best.startd.cannot_be_asked)
    if count := sum(slot.hides_its_job for slot in copies):
        yield f"the collector's ads of {counted(count, 'claimed slot')} do not name their jobs"
