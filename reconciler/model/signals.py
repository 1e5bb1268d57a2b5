"""Which daemon gives which signal. docs/maintainers/htcondor.md has the table, with its sources.

Absence is no evidence: a zero or a missing mark counts only if this daemon is known to give that
signal, by its version or because it gave it before. Checks ask here, and compare no versions.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct, structs

from reconciler.model.ads import Job, JobStatus, Slot

Version = tuple[int, int]

# From these versions on, a slot's ad says whether its job is in a cgroup, and NumPids counts the
# processes of a job's nested cgroups too.
_MARKS_CGROUPS = (23, 3)
_COUNTS_NESTED_CGROUPS = (24, 8)
# The only release series that has data slots, but no IsDataSlot attribute.
_UNMARKED_DATA_SLOTS = (25, 10)
# A job in any other state may rightly be on a slot. A Blocked job is, while its files are staged.
_OFF_ITS_SLOT = frozenset(
    {JobStatus.IDLE, JobStatus.REMOVED, JobStatus.COMPLETED, JobStatus.HELD, JobStatus.FAILED}
)


class StartdSignals(Struct, frozen=True, kw_only=True):
    """What one startd process has shown of itself. It is stored, so a new field needs a default."""

    version: Version | None = None
    # Whether it has counted the processes of a job in a cgroup, and of one in none. Under
    # cgroup v1 it counts only the latter, such as a Docker job's.
    counts_in_cgroup: bool = False
    counts_outside_cgroup: bool = False


@lru_cache
def version_of(condor_version: str) -> Version | None:
    found = re.search(r"\b(\d{1,3})\.(\d{1,3})\.\d", condor_version)
    return (int(found[1]), int(found[2])) if found else None


def updated(known: StartdSignals, slots: Iterable[Slot]) -> StartdSignals:
    version, counted = known.version, set()
    for slot in slots:
        if slot.processes:
            counted.add(slot.in_cgroup)
        if slot.version:
            version = version_of(slot.version)
    return StartdSignals(
        version=version,
        counts_in_cgroup=known.counts_in_cgroup or True in counted,
        counts_outside_cgroup=known.counts_outside_cgroup or False in counted,
    )


def counts_processes(startd: StartdSignals, slot: Slot) -> bool:
    """Returns whether NumPids of this slot would be above 0 for as long as its job lives.

    The version comes with a detailed read. Until then, an earlier count is reason for that read.
    """
    if not (startd.counts_in_cgroup if slot.in_cgroup else startd.counts_outside_cgroup):
        return False
    needed = _COUNTS_NESTED_CGROUPS if slot.in_cgroup else _MARKS_CGROUPS
    return startd.version is None or startd.version >= needed


def marks_disconnects(schedd: Version | None) -> bool:
    """Returns whether a job with no mark of a disconnect has a shadow that noticed none."""
    return schedd is not None and schedd >= (23, 5)


def offers_all_cores(schedd: Version) -> bool:
    # An older schedd offers its local jobs one core.
    return schedd >= (24, 12)


def may_limit_each_user(schedd: Version | None) -> bool:
    # A user or project can have a MaxJobsRunning.
    return schedd is None or schedd >= (25, 4)


def may_curb_each_user(schedd: Version | None) -> bool:
    # A user with many transfers queued gets no match.
    return schedd is None or schedd >= (25, 11)


def should_have_left_its_slot(job: Job) -> bool:
    return job.status in _OFF_ITS_SLOT


def without_data_jobs(slots: list[Slot]) -> list[Slot]:
    """Returns the slots with no job on any data slot, whose ad names the job it was made for."""
    return [
        structs.replace(slot, job="", holds_data=True)
        if slot.holds_data or (slot.version and _is_unmarked_data_slot(slot))
        else slot
        for slot in slots
    ]


def _is_unmarked_data_slot(slot: Slot) -> bool:
    no_number = bool(slot.job) and not slot.job_number
    return no_number and version_of(slot.version) == _UNMARKED_DATA_SLOTS
