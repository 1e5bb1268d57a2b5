"""What has happened to a job: as HTCondor records it, and as `explain` tells it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from reconciler.model.ads import Ad

Outcome = Literal["running", "exited", "evicted", "held", "removed", "unknown"]


class JobRecord(Ad, frozen=True):
    """A job's ad in its queue or its schedd's history, or at the end of one run."""

    job: str = field(name="GlobalJobId")
    cluster: int = field(default=0, name="ClusterId")
    process: int = field(default=0, name="ProcId")
    owner: str = field(default="", name="Owner")
    status: int = field(default=0, name="JobStatus")
    last_status: int = field(default=0, name="LastJobStatus")
    entered_status: int = field(default=0, name="EnteredCurrentStatus")
    submitted: int = field(default=0, name="QDate")
    server_time: int = field(default=0, name="ServerTime")
    # Only in the record of a run.
    written: int = field(default=0, name="EpochWriteDate")
    shadow_starts: int = field(default=0, name="NumShadowStarts")
    executions: int = field(default=0, name="NumJobStarts")
    completions: int = field(default=0, name="NumJobCompletions")
    seconds_on_slots: float = field(default=0, name="RemoteWallClockTime")
    started: int = field(default=0, name="JobCurrentStartDate")
    slot: str = field(default="", name="RemoteHost")
    last_slot: str = field(default="", name="LastRemoteHost")
    completed: int = field(default=0, name="CompletionDate")
    by_signal: bool = field(default=False, name="ExitBySignal")
    exit_code: int | None = field(default=None, name="ExitCode")
    exit_signal: int | None = field(default=None, name="ExitSignal")
    remove_reason: str = field(default="", name="RemoveReason")
    last_vacated: int = field(default=0, name="LastVacateTime")
    # The next run clears these two, and not the time.
    vacate_code: int | None = field(default=None, name="VacateReasonCode")
    vacate_reason: str = field(default="", name="VacateReason")
    holds: int = field(default=0, name="NumHolds")
    hold_reason: str = field(default="", name="HoldReason")
    last_hold_reason: str = field(default="", name="LastHoldReason")

    @property
    def starts(self) -> int:
        # A job that its schedd runs may have no shadow.
        return self.shadow_starts or self.executions


class Run(Struct, frozen=True, kw_only=True):
    number: int
    slot: str | None
    # Times are in ISO 8601, by the schedd's clock.
    began: str | None
    seconds: int | None
    outcome: Outcome
    # The exit code or signal, or why it was evicted, held or removed.
    reason: str | None


class JobPast(Struct, frozen=True, kw_only=True):
    submitted: str | None
    starts: int
    # Of the runs that have ended.
    seconds_on_slots: int
    holds: int
    last_hold_reason: str | None
    last_evicted: str | None
    # Oldest first. There may be fewer than `starts`.
    runs: Sequence[Run]
    # Once it has completed or been removed.
    ended: str | None
    exit_code: int | None
    exit_signal: int | None
    remove_reason: str | None
