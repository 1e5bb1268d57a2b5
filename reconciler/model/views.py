"""What each daemon said in one cycle."""

from collections.abc import Sequence

from msgspec import Struct

from reconciler.model.ads import DaemonAd, Job, Slot
from reconciler.model.source import Failure, Source, State


class View(Struct, frozen=True, kw_only=True):
    source: Source
    state: State
    address: str = ""
    failure: Failure | None = None
    # The daemon's clock when it answered, and our monotonic clock at that moment.
    clock: int = 0
    taken: float = 0.0
    seconds: float = 0.0
    skipped_ads: int = 0

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def ok(self) -> bool:
        """It answered, and what it does not list does not exist."""
        return self.state is State.OK

    @property
    def answered(self) -> bool:
        return self.state is State.OK or self.state is State.REFILLING

    @property
    def cannot_be_asked(self) -> bool:
        return self.state is State.FAILED or self.state is State.EXCUSED

    def age(self, time: int) -> int:
        """Seconds since a time on this daemon's own clock; 0 where either is unknown."""
        return max(0, self.clock - time) if time and self.clock else 0

    def moment(self, time: int) -> float:
        """Places a time on this daemon's clock so that it can be ordered against another's."""
        return self.taken - (self.clock - time)


class CollectorView(View, frozen=True, kw_only=True):
    uptime: int = 0
    # By the name of their startd.
    slots: dict[str, list[Slot]] = {}
    schedds: dict[str, DaemonAd] = {}
    negotiators: Sequence[DaemonAd] = ()
    # Daemons that it lists and the settings leave out, and startds that must not be asked.
    out_of_scope: frozenset[Source] = frozenset()
    off_limits: frozenset[str] = frozenset()


class ShadowCount(Struct, frozen=True):
    """How many shadows a schedd ran, and the jobs that it had on slots at that moment."""

    shadows: int
    jobs: frozenset[str]


class ScheddView(View, frozen=True, kw_only=True):
    # Jobs on a slot, unusual jobs, and any that were asked for by id.
    jobs: dict[str, Job] = {}
    # Ids that were asked for and are not in the queue.
    missing: frozenset[str] = frozenset()
    # Taken only at a second look that could end in a page.
    shadow_count: ShadowCount | None = None

    def jobs_in_detail(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.entered_status]


class StartdView(View, frozen=True, kw_only=True):
    """One name can lead to several addresses: after a restart, or when two startds share it."""

    slots: Sequence[Slot] = ()
    # What happened at each endpoint that was tried: None where the startd answered.
    tried: dict[str, Failure | None] = {}
    # The address of each distinct process that answered.
    processes: Sequence[str] = ()
    detailed: bool = False
    # Top-level slots that its configuration keeps from the collector; None if that was not asked.
    unadvertised: frozenset[str] | None = None
    # The endpoints that took the connection, and then said nothing.
    hung: frozenset[str] = frozenset()
    # False if it answered at an address that only a job gave, where any user may be listening.
    trusted: bool = True
