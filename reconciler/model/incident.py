"""Incidents: the findings that share a cause and a time. Times here are Unix seconds."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from msgspec import Struct

from reconciler.model.finding import WORST_FIRST, Finding, Severity
from reconciler.model.names import in_natural_order
from reconciler.model.subject import JobGroup

# An ad can claim any number of cores, and their sums must fit SQLite's integers.
MOST_CORES = 10**7
_JOBS_NAMED = 100
_PLACES_NAMED = 3


class Span(Struct, gc=False):
    """A time during which one finding cost one machine the same cores, at the same severity."""

    # Both are 0 until it is stored.
    id: int
    incident: int
    # The finding's row in the database, and its short id.
    finding: int
    finding_id: str
    check_name: str
    daemon_kind: str
    daemon: str
    machine: str | None
    owner: str | None
    # A job or the oldest of a group, and how many jobs the finding is about.
    job: str | None
    jobs: int
    severity: Severity
    ignored: str | None
    # When the fault began, and when its finding opened.
    onset: int
    noticed: int
    # The time for which the cores count. They are None if a release kept no account of them.
    began: int
    ended: int | None
    cores: int | None

    @classmethod
    def of(cls, row: int, finding: Finding, machine: str | None, cores: int | None) -> Span:
        """Returns a span that starts at the finding's onset."""
        subject, onset = finding.subject, int(finding.began.timestamp())
        job = subject.name if isinstance(subject, JobGroup) else next(iter(subject.job_ids), None)
        return cls(
            id=0,
            incident=0,
            finding=row,
            finding_id=finding.id,
            check_name=finding.check,
            daemon_kind=finding.blame.kind,
            daemon=finding.blame.name,
            machine=machine and machine.lower(),
            owner=finding.owner,
            job=job,
            jobs=finding.loss.jobs or bool(job),
            severity=finding.severity,
            ignored=finding.ignored,
            onset=onset,
            noticed=int(finding.since.timestamp()),
            began=onset,
            ended=None,
            cores=cores and max(0, min(cores, MOST_CORES)),
        )

    @classmethod
    def of_closed(cls, row: int, finding: Finding, ended: datetime) -> Span:
        """Returns the one span of a finding that no cycle saved while it was open."""
        span = cls.of(row, finding, finding.machine, finding.cores)
        span.ended = max(int(ended.timestamp()), span.noticed)
        return span


class Incident(Struct, frozen=True, gc=False):
    id: int
    began: int
    noticed: int
    # None while any of its findings is open.
    ended: int | None
    # The worst that any of its findings reached.
    severity: Severity
    findings: int
    # The costliest first, and then the earliest.
    checks: Sequence[str]
    machines: Sequence[str]
    daemons: Sequence[str]
    owners: Sequence[str]
    jobs: int
    job_ids: Sequence[str]
    # The reasons of the silences and ignore rules that covered any of its findings.
    silences: Sequence[str]

    @classmethod
    def of(cls, spans: Sequence[Span], now: int) -> Incident:
        """Sums up all the spans of one incident."""
        costs: dict[str, int] = defaultdict(int)
        jobs: dict[str, int] = {}
        for span in sorted(spans, key=attrgetter("noticed", "onset")):
            costs[span.check_name] += (span.cores or 0) * ((span.ended or now) - span.began)
            if span.jobs:
                name = span.job or span.finding_id
                jobs[name] = max(span.jobs, jobs.get(name, 0))
        ends = {span.ended for span in spans}
        return cls(
            id=spans[0].incident,
            began=min(span.onset for span in spans),
            noticed=min(span.noticed for span in spans),
            ended=None if None in ends else max(filter(None, ends)),
            severity=min({span.severity for span in spans}, key=WORST_FIRST.index),
            findings=len({span.finding for span in spans}),
            checks=sorted(costs, key=lambda check: -costs[check]),
            machines=_in_order({span.machine for span in spans}),
            daemons=_in_order({span.daemon for span in spans if not span.machine}),
            owners=_in_order({span.owner for span in spans}),
            jobs=sum(jobs.values()),
            job_ids=[*dict.fromkeys(span.job for span in spans if span.job)][:_JOBS_NAMED],
            silences=_in_order({span.ignored for span in spans}),
        )

    def summary(self, titles: Mapping[str, str]) -> str:
        """Returns what went wrong and where. `titles` has each check's title, by its name."""
        places = self.machines or self.daemons
        if self.owners and (self.severity == "notice" or not self.machines):
            places = [f"jobs of {self.owners[0]}", *self.owners[1:]]
        return f"{titles.get(self.checks[0], self.checks[0])}: {some_of(places)}"


class Repair(Struct, frozen=True):
    """The repairs of one incident that had the same author, action and outcome."""

    started: int
    who: str
    action: str
    outcome: str
    count: int


class Costed(Struct, frozen=True, kw_only=True, gc=False):
    """An incident, and what it cost within some period."""

    incident: Incident
    summary: str
    # What was measured, and whether that is all.
    measured_core_hours: float
    cost_is_known: bool
    repairs: Sequence[Repair] = ()

    @property
    def core_hours(self) -> float | None:
        return self.measured_core_hours if self.cost_is_known else None

    def as_json(self) -> dict[str, Any]:
        of = self.incident
        return {
            "id": of.id,
            "began": iso(of.began),
            "noticed": iso(of.noticed),
            "ended": of.ended and iso(of.ended),
            "summary": self.summary,
            "severity": of.severity,
            "checks": of.checks,
            "findings": of.findings,
            "machines": of.machines,
            "jobs": of.jobs,
            "job_ids": of.job_ids,
            "owners": of.owners,
            "core_hours": self.core_hours,
            "measured_core_hours": self.measured_core_hours,
            "repairs": [
                {"started": iso(r.started), "who": r.who, "action": r.action}
                | {"outcome": r.outcome, "count": r.count}
                for r in self.repairs
            ],
            "silences": of.silences,
        }


def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def iso(seconds: int) -> str:
    """Returns what `timestamp` would, several times faster: a year's report has 150,000."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _PLACES_NAMED
    return ", ".join(names[:_PLACES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _in_order(names: set[str | None]) -> list[str]:
    return sorted(filter(None, names), key=in_natural_order)
