"""What can be done about a finding. These are values: `checks/common/remedies.py` words them."""

from typing import ClassVar

from msgspec import Struct

from reconciler.model.source import Source


class Action(Struct, frozen=True, gc=False, tag=True):
    """A step of a remedy. It is stored with its finding, under the name of its class."""


class Advice(Action, frozen=True):
    text: str


class Inspect(Action, frozen=True):
    """Shell commands that change nothing."""

    purpose: str
    commands: tuple[str, ...]


class Cure(Action, frozen=True, kw_only=True):
    """An action that changes the pool. Only a confirmed finding may have such an action."""

    # Where it can run, and as whom. The names in braces are its fields.
    where: ClassVar[str] = "On a host with ADMINISTRATOR access to the pool"
    # What is lost by it, in whole sentences.
    destroys: str


class KillShadow(Cure, frozen=True):
    """Ends a run that the schedd holds on to, since no job action reaches its shadow."""

    where = "On the host of schedd {schedd}, as root"
    schedd: str
    address: str
    job: str
    # The ShadowBday of this run, or 0 if that is unknown.
    shadow_started: int


class VacateSlot(Cure, frozen=True):
    slot: str
    claim: str
    address: str


class DrainMachine(Cure, frozen=True):
    startd: str
    address: str


class InvalidateAd(Cure, frozen=True):
    where = "On the central manager, as root"
    collector: str
    slot: str
    address: str


class SendAds(Cure, frozen=True):
    daemon: Source
    address: str


class RestartNegotiator(Cure, frozen=True):
    where = "On the negotiator's host, as root"


class SetClock(Cure, frozen=True):
    where = "On {host}, as root"
    host: str


class OnJobs(Cure, frozen=True):
    where = "On the submit host, as root or the owner"
    schedd: str
    jobs: tuple[str, ...]


class HoldJobs(OnJobs, frozen=True):
    pass


class ForceRemoveJobs(OnJobs, frozen=True):
    pass


class EditJobs(OnJobs, frozen=True):
    attribute: str
    expression: str


class DeferJobs(OnJobs, frozen=True):
    seconds_from_now: int


class SetPriority(OnJobs, frozen=True):
    priority: int


_OfDaemons = KillShadow | VacateSlot | InvalidateAd | SendAds | RestartNegotiator | SetClock
_OfJobs = HoldJobs | ForceRemoveJobs | EditJobs | DeferJobs | SetPriority
AnyAction = Advice | Inspect | DrainMachine | _OfDaemons | _OfJobs
