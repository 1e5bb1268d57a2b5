"""What each daemon said in one cycle."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from reconciler.model.ads import DaemonAd, Job, Slot
from reconciler.model.source import Failure, Source, State, Target


class Vouches(NamedTuple):
    """What a view can be relied on for: a live daemon's for all, saved tool output for none."""

    # It can be read again, and was read in step with the other views.
    second_look: bool = True
    # It is known when it was read, so its clock can be held against another's.
    clock: bool = True
    # It holds every ad and attribute that was asked for, and not a part that someone chose.
    completeness: bool = True


LIVE, SAVED_OUTPUT = Vouches(), Vouches(False, False, False)


class View(Struct, frozen=True, kw_only=True):
    source: Source
    state: State
    address: str = ""
    failure: Failure | None = None
    # The daemon's clock when it answered, and our monotonic clock at that moment.
    clock: int = 0
    read_at: float = 0.0
    seconds: float = 0.0
    skipped_ads: int = 0
    vouches: Vouches = LIVE

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def target(self) -> Target:
        return Target(self.source, self.address)

    @property
    def ok(self) -> bool:
        """Whether the daemon answered in full, so that what it omits does not exist."""
        return self.state is State.OK

    @property
    def answered(self) -> bool:
        return self.state is State.OK or self.state is State.REFILLING

    @property
    def cannot_be_asked(self) -> bool:
        return self.state is State.FAILED or self.state is State.EXCUSED

    def age(self, time: int) -> int:
        """Returns the seconds since a time on this daemon's clock, or 0 if either is unknown."""
        return max(0, self.clock - time) if time and self.clock else 0

    def moment(self, time: int) -> float:
        """Converts a time on this daemon's clock to ours, to order it against other daemons'."""
        return self.read_at - (self.clock - time)


class CollectorView(View, frozen=True, kw_only=True):
    uptime: int = 0
    # By the name of their startd.
    slots: dict[str, list[Slot]] = {}
    schedds: dict[str, DaemonAd] = {}
    negotiators: Sequence[DaemonAd] = ()
    # Daemons that it lists and the settings leave out, and startds that must not be asked.
    out_of_scope: frozenset[Source] = frozenset()
    off_limits: frozenset[str] = frozenset()


class ScheddView(View, frozen=True, kw_only=True):
    # Jobs on a slot, unusual jobs, and any that were asked for by id.
    jobs: dict[str, Job] = {}
    # Ids that were asked for and are not in the queue.
    missing: frozenset[str] = frozenset()

    def jobs_in_detail(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.entered_status]


class StartdView(View, frozen=True, kw_only=True):
    """What the startds of one name said. A restart or a namesake gives it several addresses."""

    slots: Sequence[Slot] = ()
    # What happened at each endpoint that was tried: None where the startd answered.
    tried: dict[str, Failure | None] = {}
    # The address of each distinct process that answered.
    processes: Sequence[str] = ()
    detailed: bool = False
    # Top-level slots that its configuration keeps from the collector; None if that was not asked.
    unadvertised: frozenset[str] | None = None
    # The endpoints that accepted the connection, and then did not answer.
    hung: frozenset[str] = frozenset()
    # False if it answered at an address that only a job gave, where any user may be listening.
    trusted: bool = True
