"""Whether a job that its schedd calls Running has a shadow, or only the looks of one.

A job's owner can write any status, slot and claim into it. The schedd's count of its shadows and
what a slot once showed are beyond her reach, so only these can bear out a page.
"""

from enum import StrEnum

from reconciler.model.ads import Job
from reconciler.model.names import schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import ScheddView


class Shadow(StrEnum):
    RUNS = "runs"
    # The schedd has restarted, and starts the shadows of its running jobs one by one.
    AWAITED = "awaited"
    NONE = "none"
    UNKNOWN = "unknown"


class Shadows:
    """Judges the jobs of one schedd that no slot runs."""

    def __init__(self, pool: Snapshot, schedd: ScheddView) -> None:
        listed = pool.schedd_ad(schedd.name)
        self._schedd_started = listed[1].started if listed else 0
        self._runs_seen = pool.memory.runs_seen.get(schedd.name, frozenset())
        self._count = count = schedd.shadow_count
        if count:
            name = schedd.name.lower()
            on_slots = {job for job in pool.slot_of_job if schedd_of(job).lower() == name}
            # On a busy schedd the two lists differ, and then neither of these is likely to hold.
            self._every_job_has_one = count.shadows >= len(count.jobs | on_slots)
            self._none_to_spare = count.shadows <= len(count.jobs & on_slots)

    def of(self, job: Job, earlier: Shadow) -> Shadow:
        """`earlier` is what was concluded of this run in an earlier cycle."""
        if not job.shadow_started or job.shadow_started < self._schedd_started:
            restarted = job.claim and job.started and job.started <= self._schedd_started
            return Shadow.AWAITED if restarted else Shadow.NONE
        if self._count and self._none_to_spare:
            return Shadow.NONE
        if self._count and self._every_job_has_one and job.id in self._count.jobs:
            return Shadow.RUNS
        return Shadow.RUNS if job.run_hash in self._runs_seen else earlier
