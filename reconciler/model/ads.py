"""The attributes of ClassAds that the product keeps. No other attribute is fetched.

Most ads are read narrowly (see `sources/queries/projections.py`), so most fields below a `Detail`
comment are filled only for unusual jobs and at a second look.

Zero and "" stand for undefined.
"""

from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter
from typing import Literal

from msgspec import Struct, field

from reconciler.model.names import host_of, is_forged

# Never fetched, and deleted from any reply that holds them. Lower case.
SECRET_ATTRIBUTES = frozenset(
    {
        "args",
        "arguments",
        "capability",
        "childclaimids",
        "claimid",
        "claimidlist",
        "claimids",
        "env",
        "environment",
        "pairedclaimid",
        "transferkey",
    }
)


def is_secret(attribute: str) -> bool:
    name = attribute.lower()
    return name in SECRET_ATTRIBUTES or name.startswith("_condor_priv")


class JobStatus(IntEnum):
    IDLE = 1
    RUNNING = 2
    REMOVED = 3
    COMPLETED = 4
    HELD = 5
    TRANSFERRING_OUTPUT = 6
    SUSPENDED = 7
    FAILED = 8
    BLOCKED = 9
    PREPARING = 10


_STATUS_NAMES = {status.value: status.name.replace("_", " ").capitalize() for status in JobStatus}
ON_A_SLOT = frozenset({2, 6, 7})
SLOTLESS_UNIVERSES = frozenset({7, 9, 12})
PARALLEL_UNIVERSE = 11
# The same as ClassAd constraints.
JOB_ON_A_SLOT = " || ".join(f"JobStatus == {status}" for status in sorted(ON_A_SLOT))
JOB_NEEDS_NO_SLOT = f"member(JobUniverse, {{{', '.join(map(str, sorted(SLOTLESS_UNIVERSES)))}}})"
_IN_USE = ("Claimed", "Preempting", "")
# Marks a job whose ad could not be parsed, of which only the id and status were read.
WITHHELD = "ReconcilerWithheld"


def status_name(status: int) -> str:
    return _STATUS_NAMES.get(status, "in no known state")


def is_parallel(universe: int, wants_parallel: bool) -> bool:
    """Returns whether the dedicated scheduler runs a job, on several slots at once."""
    return universe == PARALLEL_UNIVERSE or (wants_parallel and universe not in SLOTLESS_UNIVERSES)


class Ad(Struct, frozen=True, gc=False, omit_defaults=True):
    """The base of all ads. They refer to no other ad, so the garbage collector can skip them."""


@dataclass(frozen=True)
class AdQuery[A: Ad]:
    """A query that one check needs. `Snapshot.answers` returns the ads."""

    # Every daemon of this kind is asked.
    daemon: Literal["collector", "schedd"]
    # Of a collector "slot", or any AdType of HTCondor in lower case. Of a schedd "job", "schedd",
    # "user", "history" (its newest finished jobs, until one does not meet the constraint), or
    # "configuration" (one ad that holds the text of each setting that is set).
    ad_type: str
    # Its fields name the attributes to ask for. An ad that lacks one with no default is skipped.
    into: type[A]
    constraint: str = "true"


class JobId(Ad, frozen=True):
    name: str = field(name="GlobalJobId")


class Slot(Ad, frozen=True):
    name: str = field(name="Name")
    state: str = field(default="", name="State")
    activity: str = field(default="", name="Activity")
    job: str = field(default="", name="GlobalJobId")
    claim: str = field(default="", name="PublicClaimId")
    entered_activity: int = field(default=0, name="EnteredCurrentActivity")
    # The startd's clock when it made the ad.
    sent: int = field(default=0, name="MyCurrentTime")
    # The collector's clock when the ad arrived.
    heard: int = field(default=0, name="LastHeardFrom")
    address: str = field(default="", name="MyAddress")
    offline: bool = field(default=False, name="Offline")
    forwarded: int = field(default=0, name="LastForwarded")
    glidein_site: str = field(default="", name="GLIDEIN_Site")
    # A zero means something only where `signals.counts_processes` says so.
    processes: int | None = field(default=None, name="NumPids")
    in_cgroup: bool = field(default=False, name="CgroupEnforced")
    memory_in_use: int = field(default=0, name="ResidentSetSize")
    # Detail
    version: str = field(default="", name="CondorVersion")
    advertised_machine: str = field(default="", name="Machine")
    entered_state: int = field(default=0, name="EnteredCurrentState")
    startd_started: int = field(default=0, name="DaemonStartTime")
    reconfigured: int = field(default=0, name="DaemonLastReconfigTime")
    cpus: int = field(default=0, name="Cpus")
    universe: int = field(default=0, name="JobUniverse")
    slot_type: int = field(default=0, name="SlotTypeID")
    partitionable: bool = field(default=False, name="PartitionableSlot")
    user: str = field(default="", name="RemoteUser")
    claimed_by: str = field(default="", name="RemoteScheddName")
    client_machine: str = field(default="", name="ClientMachine")
    reserved: bool = field(default=False, name="OCU")
    holds_data: bool = field(default=False, name="IsDataSlot")
    job_number: str = field(default="", name="JobId")
    job_starts: int = field(default=0, name="JobStarts")
    seconds_busy: int = field(default=0, name="TotalTimeClaimedBusy")
    seconds_matched: int = field(default=0, name="TotalTimeMatchedIdle")
    max_vacate_time: int = field(default=0, name="MachineMaxVacateTime")

    @property
    def machine(self) -> str:
        return self.advertised_machine or host_of(self.name)

    @property
    def is_pilot(self) -> bool:
        return bool(self.glidein_site) or "glidein_" in self.name.rpartition("@")[0]

    @property
    def dispatched(self) -> int:
        """When the ad was really sent. A reconfig's ad keeps the older MyCurrentTime."""
        return max(self.sent, self.reconfigured)

    @property
    def hides_its_job(self) -> bool:
        """Whether a job may run here that the ad does not name.

        A forwarding collector can be set to drop most attributes of claimed slots.
        """
        return not self.job and self.state in _IN_USE and self.activity != "Idle"

    @property
    def may_lag(self) -> bool:
        """Whether the ad came through a collector that may forward only some updates."""
        return bool(self.forwarded) or (self.state == "Claimed" and not (self.claim and self.sent))

    @property
    def job_is_forged(self) -> bool:
        # A user can give a job another's GlobalJobId, but not its number or its schedd.
        return is_forged(self.job, self.job_number, self.claimed_by)

    # What a current copy of the ad has in common with the startd's own.
    state_key = property(attrgetter("state", "activity", "job", "claim", "entered_activity"))


class Job(Ad, frozen=True):
    id: str = field(name="GlobalJobId")
    status: int = field(default=0, name="JobStatus")
    slot: str = field(default="", name="RemoteHost")
    claim: str = field(default="", name="PublicClaimId")
    shadow_starts: int = field(default=0, name="NumShadowStarts")
    shadow_started: int = field(default=0, name="ShadowBday")
    # The schedd's clock when it answered.
    server_time: int = field(default=0, name="ServerTime")
    disconnected_at: int = field(default=0, name="JobDisconnectedDate")
    remote_pool: str = field(default="", name="RemotePool")
    withheld: bool = field(default=False, name=WITHHELD)
    # Detail
    cluster: int = field(default=0, name="ClusterId")
    process: int = field(default=0, name="ProcId")
    universe: int = field(default=0, name="JobUniverse")
    managed: str = field(default="", name="Managed")
    owner: str = field(default="", name="Owner")
    wants_parallel: bool = field(default=False, name="WantParallelScheduling")
    parallel_slots: str = field(default="", name="RemoteHosts")
    parallel_claims: str = field(default="", name="PublicClaimIds")
    reconnect_attempt: int | None = field(default=None, name="JobCurrentReconnectAttempt")
    lease: int = field(default=0, name="JobLeaseDuration")
    cpus: int = field(default=0, name="CpusProvisioned")
    entered_status: int = field(default=0, name="EnteredCurrentStatus")
    last_status: int = field(default=0, name="LastJobStatus")
    started: int = field(default=0, name="JobCurrentStartDate")
    executing_since: int = field(default=0, name="JobCurrentStartExecutingDate")
    output_queued: int = field(default=0, name="TransferOutQueued")
    output_since: int = field(default=0, name="TransferOutStarted")
    last_slot: str = field(default="", name="LastRemoteHost")
    transferring_input: bool = field(default=False, name="TransferringInput")
    transferring_output: bool = field(default=False, name="TransferringOutput")
    transfer_queued: bool = field(default=False, name="TransferQueued")
    leave_in_queue: bool = field(default=False, name="LeaveJobInQueue")
    deferred_until: int = field(default=0, name="DeferralTime")
    in_docker: bool = field(default=False, name="WantDocker")
    termination_pending: bool = field(default=False, name="TerminationPending")
    committed_seconds: int = field(default=0, name="CommittedTime")

    @property
    def running(self) -> bool:
        return self.status in ON_A_SLOT

    @property
    def needs_slot(self) -> bool:
        return self.universe not in SLOTLESS_UNIVERSES and self.managed != "External"

    @property
    def parallel(self) -> bool:
        if not self.universe:
            return bool(self.parallel_slots)
        return is_parallel(self.universe, self.wants_parallel)

    @property
    def is_forged(self) -> bool:
        # Only a job that was read in detail has the number to compare.
        return bool(self.cluster) and is_forged(self.id, f"{self.cluster}.{self.process}")

    @property
    def disconnected(self) -> bool:
        """Whether this run's shadow is reconnecting. Earlier runs leave their marks."""
        if self._disconnected_in_this_run:
            return True
        return self.reconnect_attempt is not None and (self.executing or not self.disconnected_at)

    @property
    def disconnected_since(self) -> int:
        # A shadow that a restarted schedd starts in order to reconnect sets no date.
        if not self.disconnected:
            return 0
        return self.disconnected_at if self._disconnected_in_this_run else self.shadow_started

    @property
    def _disconnected_in_this_run(self) -> bool:
        # The first look at a job has the start of its shadow, but not that of its run.
        began = self.started or self.shadow_started
        return bool(self.disconnected_at) and self.disconnected_at >= began

    @property
    def executing(self) -> bool:
        """Whether this run has begun to execute. Earlier runs leave their date."""
        return self.executing_since > 0 and self.executing_since >= self.started

    @property
    def run(self) -> tuple[int, str, int, int, str]:
        """The values that tell this run of the job from any other."""
        return self.status, self.slot, self.shadow_starts, self.shadow_started, self.claim

    @property
    def stage(self) -> tuple[int, ...]:
        """The values that change as a run gets from its input to its end."""
        transfers = self.transferring_input, self.transferring_output, self.termination_pending
        return self.status, self.executing_since, *map(int, transfers)

    @property
    def status_name(self) -> str:
        return status_name(self.status)


class DaemonAd(Ad, frozen=True):
    name: str = field(name="Name")
    machine: str = field(default="", name="Machine")
    address: str = field(default="", name="MyAddress")
    heard: int = field(default=0, name="LastHeardFrom")
    sent: int = field(default=0, name="MyCurrentTime")
    uptime: int = field(default=0, name="StatsLifetime")
    # A collector's clock when it last got any ad, and now, if that is known.
    stats_time: int = field(default=0, name="StatsLastUpdateTime")
    server_time: int = field(default=0, name="ServerTime")
    idle_jobs: int = field(default=0, name="TotalIdleJobs")
    held_jobs: int = field(default=0, name="TotalHeldJobs")
    last_negotiation: int = field(default=0, name="LastNegotiationCycleEnd0")
    last_negotiation_seconds: int = field(default=0, name="LastNegotiationCycleDuration0")
    updates: int = field(default=0, name="UpdateSequenceNumber")
    started: int = field(default=0, name="DaemonStartTime")
    version: str = field(default="", name="CondorVersion")
    queued_jobs: int | None = field(default=None, name="TotalJobAds")
