"""The jobs that are held or have started many times. One scan of a queue serves three checks."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

from msgspec import field

from reconciler.checks.common import runs
from reconciler.model.ads import AdQuery, Job, JobStatus
from reconciler.model.groups import gather
from reconciler.model.names import host_of
from reconciler.model.snapshot import Snapshot
from reconciler.model.views import ScheddView

# Fewer turns than this are the retries that sites and users plan for.
LOOP = 5
# By condor_hold, by `hold = true`, and while its input is spooled.
HELD_ON_PURPOSE = (1, 15, 16)
# Jobs have a place in common if this many of them, and nine in ten, have it.
_LEAST_SHARING = 3
# A job that has waited this long for its next turn is no longer in a loop.
_LONGEST_WAIT = 86_400


class InterruptedJob(Job, frozen=True):
    executions: int = field(default=0, name="NumJobStarts")
    completions: int = field(default=0, name="NumJobCompletions")
    last_vacated: int = field(default=0, name="LastVacateTime")
    # Of the runs that have ended.
    seconds_on_slots: float = field(default=0, name="RemoteWallClockTime")
    memory_in_use: int | None = field(default=None, name="ResidentSetSize")
    holds: int = field(default=0, name="NumHolds")
    hold_reason: str = field(default="", name="HoldReason")
    hold_code: int | None = field(default=None, name="HoldReasonCode")
    hold_subcode: int = field(default=0, name="HoldReasonSubCode")
    # A release moves those three here.
    last_hold_reason: str = field(default="", name="LastHoldReason")
    last_hold_code: int | None = field(default=None, name="LastHoldReasonCode")
    last_hold_subcode: int = field(default=0, name="LastHoldReasonSubCode")
    release_reason: str = field(default="", name="ReleaseReason")
    vacate_code: int = field(default=0, name="VacateReasonCode")
    vacates_by_reason: dict[str, int] | None = field(default=None, name="NumVacatesByReason")
    checkpoint: int | None = field(default=None, name="CheckpointNumber")
    committed_slot_seconds: float | None = field(default=None, name="CommittedSlotTime")
    transfers_when: str = field(default="", name="WhenToTransferOutput")

    @property
    def held(self) -> bool:
        return self.status == JobStatus.HELD

    @property
    def is_held_each_time(self) -> bool:
        return self.holds >= LOOP and 2 * self.holds >= self.shadow_starts

    @property
    def evictions(self) -> int:
        """How many of its executions have ended, other than by an exit or a hold."""
        # NumJobStarts may not have the present run yet, which NumShadowStarts always has.
        ended = min(self.executions, self.shadow_starts - self.running)
        return ended - self.completions - self.holds

    @property
    def last_machine(self) -> str:
        """Where its last run ended, or "" if it was held while it was idle."""
        held_while_idle = self.held and self.last_status == JobStatus.IDLE
        return "" if held_while_idle else host_of(self.last_slot).lower()

    @property
    def usual_run(self) -> float:
        return self.seconds_on_slots / max(1, self.shadow_starts)

    def age(self, time: int) -> int:
        # A schedd's view has no clock while none of its jobs runs.
        return max(0, self.server_time - time) if time else 0

    @property
    def may_still_loop(self) -> bool:
        """Whether it awaits another turn, or is on a run not much longer than those before."""
        if self.running:
            return self.age(self.started) <= 3 * self.usual_run + runs.FIRST_REPORT
        return self.status == JobStatus.IDLE and self.age(self.entered_status) < _LONGEST_WAIT

    @property
    def has_executed(self) -> bool:
        if not (self.executions or self.executing_since):
            return False
        # A starter announces the execution before it tries it, so one that then dies leaves both
        # marks. But its runs end at once, and it never reports an exit or the job's size.
        executing = self.running and self.executing
        if executing and self.executions <= 1:
            return True
        this_run = self.age(self.executing_since) if executing else 0
        brief = max(this_run, self.usual_run) < runs.REPORT_DUE
        reported = self.completions > 0 or self.memory_in_use is not None
        return reported or not (brief and self.last_vacated > 0)


INTERRUPTED = AdQuery(
    "schedd",
    "job",
    InterruptedJob,
    f"JobStatus == 5 ? !member(HoldReasonCode, {{{', '.join(map(str, HELD_ON_PURPOSE))}}}) : "
    f"(NumShadowStarts >= {LOOP} || NumHolds >= {LOOP}) && JobStatus != 3 && JobStatus != 4",
)


def of(pool: Snapshot) -> Iterator[tuple[ScheddView, InterruptedJob]]:
    """Yields them, except any whose ad could not be parsed or has another job's id."""
    for source, jobs in pool.answers(INTERRUPTED).items():
        schedd = pool.schedds[source.name]
        yield from ((schedd, job) for job in jobs if not (job.withheld or job.is_forged))


def shared(places: Sequence[str]) -> str:
    """Returns the machine or server that nearly all jobs have, given each one's, or else ""."""
    [(place, count)] = Counter(places).most_common(1)
    return place if count >= _LEAST_SHARING and 10 * count >= 9 * len(places) else ""


def machines_at_fault[C: Hashable](
    pool: Snapshot, groups: Iterable[tuple[C, str, str]]
) -> set[tuple[C, str]]:
    """Returns each cause and machine that two owners share, given (cause, machine, owner).

    One owner's jobs may all have asked for that machine, or have been the only ones to start.
    """
    owners = gather(((cause, machine), owner) for cause, machine, owner in groups if machine)
    common = {key for key, names in owners.items() if len(set(names)) > 1}
    known = set(map(host_of, pool.startds)) if common else set()
    return {(cause, machine) for cause, machine in common if machine in known and len(known) > 1}
