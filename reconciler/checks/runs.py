"""What the checks of running work have in common: how a run starts and ends on its slot."""

from collections.abc import Iterator

from reconciler.checks import remedies
from reconciler.model import signals
from reconciler.model.ads import Slot
from reconciler.model.names import number_of, schedd_of
from reconciler.model.snapshot import BestSlots, Snapshot
from reconciler.model.text import counted

# A starter first reports its processes 8 s into a job. It is late after twice that, and after a
# minute, none means none.
REPORT_DUE = 16
FIRST_REPORT = 60
_DEFAULT_VACATE_TIME = 600


def grace_to_vacate(slot: Slot, grace: int) -> int:
    """A machine that gives jobs longer than the default to leave gets that much longer."""
    return grace + max(0, slot.max_vacate_time - _DEFAULT_VACATE_TIME)


def has_no_process(pool: Snapshot, best: BestSlots, slot: Slot) -> bool:
    """Only the startd's own answer tells: a collector keeps a healthy job's first count of 0."""
    return best.startd.ok and signals.has_no_process(pool.signals_of(best.startd), slot)


def may_be_clearing_up(best: BestSlots, slot: Slot) -> bool:
    """Returns whether the job may have ended. Its slot names it until the sandbox is deleted."""
    if slot.state == "Preempting":
        return not slot.processes
    return slot.processes == 0 and best.age(slot, slot.entered_activity) > FIRST_REPORT


def is_impostor(slot: Slot) -> bool:
    """A user can give a job another's GlobalJobId, but not its number or its schedd."""
    schedd = schedd_of(slot.job).lower()
    other_schedd = schedd and slot.claimed_by and slot.claimed_by.lower() != schedd
    return bool(other_schedd) or slot.job_number not in ("", number_of(slot.job))


def verify(slot: Slot) -> str:
    """Returns how to learn the truth of a slot whose startd was not read."""
    return remedies.ask_startd(slot.machine, slot.address, "The ad may just be stale.")


def ads_without_jobs(pool: Snapshot) -> Iterator[str]:
    """Says how many slots went unjudged because only a cut-down ad of them was read."""
    copies = (best.slots for best in pool.slots.values() if best.startd.cannot_be_asked)
    if count := sum(slot.hides_its_job for slots in copies for slot in slots):
        yield f"the collector's ads of {counted(count, 'claimed slot')} do not name their jobs"
