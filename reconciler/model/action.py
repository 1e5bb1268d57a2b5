"""What can be done about a finding. `checks/common/remedies.py` words it, and `repair/` does it."""

from typing import ClassVar

from msgspec import Struct

from reconciler.model.source import Source, Target


class Action(Struct, frozen=True, gc=False, tag=True):
    """A step of a remedy. It is stored with its finding, under the name of its class."""


class Advice(Action, frozen=True):
    text: str


class Inspect(Action, frozen=True):
    """Shell commands that change nothing."""

    purpose: str
    commands: tuple[str, ...]


class Change(Action, frozen=True):
    """An action that changes the pool. Only a confirmed finding may have such an action."""


class OnJobs(Change, frozen=True):
    """One command for users' jobs. Its owner or an administrator decides; `repair` never does."""

    # What to do and why, as a whole sentence.
    purpose: str
    schedd: str
    constraint: str


class HoldJobs(OnJobs, frozen=True):
    pass


class EditJobs(OnJobs, frozen=True):
    # Each attribute, and its new expression.
    values: tuple[tuple[str, str], ...]


class DeferJobs(OnJobs, frozen=True):
    seconds_from_now: int


class Cure(Change, frozen=True, kw_only=True):
    """What `repair` can do. Its fields tell its subject from any other that takes the name."""

    # Its name in JSON, what it does, and where it can run.
    name: ClassVar[str]
    does: ClassVar[str]
    where: ClassVar[str] = "with ADMINISTRATOR access to the startd"
    # What is lost by it, to follow "which".
    destroys: str

    @property
    def target(self) -> Target:
        """The daemon that it acts on."""
        raise NotImplementedError


class _OfJob(Cure, frozen=True):
    schedd: str
    address: str
    job: str

    @property
    def target(self) -> Target:
        return Target(Source("schedd", self.schedd), self.address)


class KillShadow(_OfJob, frozen=True):
    """Ends a run that the schedd holds on to, since no job action reaches its shadow."""

    name, does, where = "kill_shadow", "kill the shadow", "as root on the schedd's host"
    claim: str
    shadow_starts: int
    shadow_started: int
    # `Job.stage`: a run that was stuck may have moved on.
    stage: tuple[int, ...]


class ForceRemoveJob(_OfJob, frozen=True):
    name, does = "force_remove_job", "force the job out of the queue"
    where = "as a super user of the queue"


class _OfStartd(Cure, frozen=True):
    startd: str
    address: str

    @property
    def target(self) -> Target:
        return Target(Source("startd", self.startd), self.address)


class VacateSlot(_OfStartd, frozen=True):
    name, does = "vacate_slot", "vacate the slot"
    slot: str
    claim: str
    job: str
    entered_activity: int


class DrainMachine(_OfStartd, frozen=True):
    name, does = "drain_machine", "drain the machine"


class OfAd(Cure, frozen=True):
    collector: str
    # The ad's Name, and its LastHeardFrom, which is 0 if the collector lacks it.
    ad: str
    heard: int

    @property
    def target(self) -> Target:
        return Target(Source("collector", self.collector), self.collector)


class InvalidateAd(OfAd, frozen=True):
    name, does, where = "invalidate_ad", "invalidate the ad", "as root on the central manager"


class SendAds(OfAd, frozen=True):
    name, does = "send_ads", "have the daemon send its ads"
    where = "with ADMINISTRATOR access to it"
    daemon: Target

    @property
    def target(self) -> Target:
        return self.daemon


AnyCure = KillShadow | ForceRemoveJob | VacateSlot | DrainMachine | InvalidateAd | SendAds
AnyAction = Advice | Inspect | HoldJobs | EditJobs | DeferJobs | AnyCure
