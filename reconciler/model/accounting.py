"""The ads that hold limits on users, groups and projects. Only these attributes are fetched."""

from msgspec import field

from reconciler.model.ads import Ad


class JobCounts(Ad, frozen=True, kw_only=True):
    max_running: int | None = field(default=None, name="MaxJobsRunning")
    running: int = field(default=0, name="NumRunning")
    suspended: int = field(default=0, name="NumSuspended")
    in_scheduler_universe: int = field(default=0, name="NumSchedulerRunning")


class UserAd(JobCounts, frozen=True):
    name: str = field(name="User")
    owner: str = field(default="", name="Owner")
    held: int = field(default=0, name="NumHeld")
    idle: int = field(default=0, name="NumIdle")


class ProjectAd(JobCounts, frozen=True):
    name: str = field(name="Name")


class SubmitterAd(Ad, frozen=True):
    """How a schedd tells the negotiator that a user, or a user in a group, has jobs."""

    name: str = field(name="Name")
    schedd: str = field(default="", name="ScheddName")


class AccountingAd(Ad, frozen=True):
    """What a negotiator sends of a submitter or a group after each cycle."""

    name: str = field(name="Name")
    heard: int = field(default=0, name="LastHeardFrom")
    is_group: bool = field(default=False, name="IsAccountingGroup")
    # A submitter's group, or a group's parent.
    group: str = field(default="", name="AccountingGroup")
    # In slot weight, which is cores by default.
    in_use: float = field(default=0, name="WeightedResourcesUsed")
    ceiling: int = field(default=-1, name="Ceiling")
    quota: float | None = field(default=None, name="SubtreeQuota")
    surplus: str = field(default="", name="SurplusPolicy")


class LimitedSlot(Ad, frozen=True):
    name: str = field(name="Name")
    limits: str = field(default="", name="ConcurrencyLimits")


class CycleAd(Ad, frozen=True):
    """The submitters and schedds that a negotiator did not serve in full in its last cycle."""

    name: str = field(name="Name")
    out_of_time: str = field(default="", name="LastNegotiationCycleSubmittersOutOfTime0")
    schedds_out_of_time: str = field(default="", name="LastNegotiationCycleScheddsOutOfTime0")
    failed: str = field(default="", name="LastNegotiationCycleSubmittersFailed0")
    at_share: str = field(default="", name="LastNegotiationCycleSubmittersShareLimit0")
