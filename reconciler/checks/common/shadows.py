"""Tells whether a job that its schedd calls Running really has a shadow.

A job's owner can write any status, slot and claim into it. The schedd's count of its shadows and
what a slot once showed are beyond the owner's reach, so only these can justify a page.
"""

from enum import StrEnum

from msgspec import field

from reconciler.model.ads import (
    JOB_NEEDS_NO_SLOT,
    JOB_ON_A_SLOT,
    PARALLEL_UNIVERSE,
    Ad,
    AdQuery,
    Job,
    JobId,
)
from reconciler.model.memory import CheckState
from reconciler.model.names import schedd_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import ScheddView


class ShadowCount(Ad, frozen=True):
    shadows: int = field(name="ShadowsRunning")


COUNT = AdQuery("schedd", "schedd", ShadowCount)
# A parallel job has one shadow for all its nodes.
JOBS = AdQuery(
    "schedd",
    "job",
    JobId,
    f"({JOB_ON_A_SLOT}) && RemoteHost isnt undefined && ShadowBday isnt undefined"
    f" && !{JOB_NEEDS_NO_SLOT} && (JobUniverse != {PARALLEL_UNIVERSE} || ProcId == 0)",
)
# These are asked only at a second look that could end in a page.
QUERIES = (COUNT, JOBS)


class RunsSeen(CheckState, frozen=True):
    """By schedd, a hash of each present run that a slot shows or has shown."""

    # Python's hashes differ from one process to the next.
    stored = False
    by_schedd: dict[str, frozenset[int]] = field(default_factory=dict)

    def after(self, pool: Snapshot) -> RunsSeen:
        seen, slot_of = {}, pool.slot_of_job.get
        for name, schedd in pool.schedds.items():
            seen[name] = before = self.by_schedd.get(name, frozenset())
            if schedd.ok:
                seen[name] = frozenset(
                    run
                    for job in schedd.jobs.values()
                    if (run := hash((job.id, job.claim))) in before
                    or ((slot := slot_of(job.id)) and slot.claim == job.claim and job.running)
                )
        return RunsSeen(seen)


class Shadow(StrEnum):
    RUNS = "runs"
    # The schedd has restarted, and starts the shadows of its running jobs one by one.
    AWAITED = "awaited"
    NONE = "none"
    UNKNOWN = "unknown"


class Shadows:
    def __init__(self, pool: Snapshot, schedd: ScheddView, seen: RunsSeen) -> None:
        listed = pool.schedd_ad(schedd.name)
        self._schedd_started = listed[1].started if listed else 0
        self._runs_seen = seen.by_schedd.get(schedd.name, frozenset())
        self._all_accounted_for, self._with_a_shadow = False, set[str]()
        count = pool.answers(COUNT).get(schedd.source)
        jobs = pool.answers(JOBS).get(schedd.source)
        if count and jobs is not None:
            name, in_queue = schedd.name.lower(), {job.name for job in jobs}
            on_slots = {job for job in pool.slot_of_job if schedd_of(job).lower() == name}
            # On a busy schedd the two lists differ, and then neither of these is likely to hold.
            self._all_accounted_for = count[0].shadows <= len(in_queue & on_slots)
            if count[0].shadows >= len(in_queue | on_slots):
                self._with_a_shadow = in_queue

    def of(self, job: Job, earlier: Shadow) -> Shadow:
        if not job.shadow_started or job.shadow_started < self._schedd_started:
            restarted = job.claim and job.started and job.started <= self._schedd_started
            return Shadow.AWAITED if restarted else Shadow.NONE
        if self._all_accounted_for:
            return Shadow.NONE
        was_seen = hash((job.id, job.claim)) in self._runs_seen
        return Shadow.RUNS if was_seen or job.id in self._with_a_shadow else earlier
