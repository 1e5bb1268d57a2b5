"""What a period cost, as `report` and the history pages present it. Times are Unix seconds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any, NamedTuple

from msgspec import Struct

from reconciler.model.incident import Costed, iso

HOUR = 3600


class Lost(NamedTuple):
    """What one check found lost on one machine, over one time. None if it was not counted."""

    incident: int
    machine: str | None
    check: str
    began: int
    ended: int
    core_hours: float | None


class Offender(NamedTuple):
    machine: str
    incidents: int
    core_hours: float | None


class Owner(NamedTuple):
    """One owner's notices of one check."""

    owner: str
    check: str
    incidents: int
    jobs: int
    core_hours: float


class Delays(NamedTuple):
    median: float
    longest: float


class Before(NamedTuple):
    """The period of the same length that ends where this one begins."""

    core_hours_lost: float
    incidents: int
    watched_seconds: int


class Period(Struct, frozen=True, kw_only=True):
    since: int
    until: int
    # What `--machine` narrowed it to.
    machine: str | None
    last_cycle: int | None
    # Costliest first. What only a job's owner can mend is kept apart.
    incidents: Sequence[Costed]
    notices: Sequence[Costed]
    losses: Sequence[Lost]
    # None if nothing was measured.
    core_hours_lost: float | None
    pool_core_hours: float
    # When the record of watching begins, if that is within the period or after it.
    unrecorded_until: int | None
    not_watching: Sequence[tuple[int, int]]
    before: Before | None

    @property
    def share(self) -> float | None:
        if self.core_hours_lost is None or not self.pool_core_hours:
            return None
        return min(1, self.core_hours_lost / self.pool_core_hours)

    @property
    def of_unknown_cost(self) -> int:
        return sum(not each.cost_is_known for each in self.incidents)

    @property
    def still_open(self) -> int:
        return sum(each.incident.ended is None for each in self.incidents)

    @property
    def not_watching_seconds(self) -> int:
        return sum(ended - began for began, ended in self.not_watching)

    @property
    def time_to_notice(self) -> Delays | None:
        # A release that kept no cost kept no onset either.
        known = (each.incident for each in self.incidents if each.cost_is_known)
        return _delays(each.noticed - each.began for each in known)

    @property
    def time_to_cure(self) -> Delays | None:
        every = (each.incident for each in self.incidents)
        return _delays(each.ended - each.noticed for each in every if each.ended)

    def offenders(self) -> list[Offender]:
        """Returns the machines that were in more than one incident, most often first."""
        ids = {each.incident.id for each in self.incidents}
        on_machines = [lost for lost in self.losses if lost.machine and lost.incident in ids]
        counts = Counter(machine for machine, _ in {(e.machine, e.incident) for e in on_machines})
        hours = by_machine(on_machines)
        found = [Offender(m, n, hours.get(m)) for m, n in counts.items() if m and n > 1]
        return sorted(found, key=lambda e: (-e.incidents, -(e.core_hours or 0), e.machine))

    def by_check(self) -> dict[str, float]:
        """Returns the core-hours of each check that cost any, costliest first."""
        hours = _hours_by("check", self.losses)
        return dict(sorted(((c, h) for c, h in hours.items() if h), key=lambda each: -each[1]))

    def owners(self) -> list[Owner]:
        """Returns the notices by owner and check, those with the most at stake first."""
        found: dict[tuple[str, str], Owner] = {}
        for each in self.notices:
            of = each.incident
            key = next(iter(of.owners), ""), of.checks[0]
            _, _, count, jobs, hours = found.get(key) or Owner(*key, 0, 0, 0)
            found[key] = Owner(*key, count + 1, jobs + of.jobs, hours + each.measured_core_hours)
        return sorted(found.values(), key=lambda each: (-each.core_hours, -each.jobs, each.owner))

    def as_json(self) -> dict[str, Any]:
        delays = {"time_to_notice": self.time_to_notice, "time_to_cure": self.time_to_cure}
        return {
            "since": iso(self.since),
            "until": iso(self.until),
            "last_cycle": self.last_cycle and iso(self.last_cycle),
            "core_hours_lost": self.core_hours_lost,
            "pool_core_hours": self.pool_core_hours,
            "share_of_pool": self.share,
            "core_hours_by_check": self.by_check(),
            "before": self.before and self.before._asdict(),
            **{name: value and value._asdict() for name, value in delays.items()},
            "unrecorded_until": self.unrecorded_until and iso(self.unrecorded_until),
            "not_watching_seconds": self.not_watching_seconds,
            "not_watching": [{"began": iso(a), "ended": iso(b)} for a, b in self.not_watching],
            "repeat_offenders": [each._asdict() for each in self.offenders()],
            "incidents": [each.as_json() for each in self.incidents],
            "notices": [each.as_json() for each in self.notices],
        }


def by_machine(losses: Iterable[Lost]) -> dict[str, float]:
    """Returns the core-hours of each machine whose cores were counted."""
    return _hours_by("machine", losses)


def _delays(seconds: Iterable[int]) -> Delays | None:
    every = list(seconds)
    return Delays(median(every), max(every)) if every else None


def _hours_by(field: str, losses: Iterable[Lost]) -> dict[str, float]:
    index = Lost._fields.index(field)
    hours: dict[Any, float] = {}
    for lost in losses:
        if lost.core_hours is not None:
            hours[lost[index]] = hours.get(lost[index], 0) + lost.core_hours
    return hours
