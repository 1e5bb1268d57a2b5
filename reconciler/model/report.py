"""The result of one cycle, as the terminal, the web pages and the alerts present it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, structs

from reconciler.model.finding import Closed, Finding
from reconciler.model.groups import gather
from reconciler.model.silence import Silence
from reconciler.model.source import DaemonKind, Source, State

Verdict = Literal["clean", "warning", "critical", "unknown"]


class SourceStatus(Struct, frozen=True):
    kind: DaemonKind
    name: str
    # OK, REFILLING or FAILED.
    state: State
    reason: str | None = None
    seconds: float = 0.0


class Seen(Struct, frozen=True):
    schedds: int
    startds: int
    slots: int
    running_jobs: int


class Coverage(Struct, frozen=True, kw_only=True):
    startds: int
    answered: int
    failed: int
    # Forbidden by the settings, failing for long, waiting their turn, or past the time limit.
    not_asked: int
    slots_verified: int


class Machine(Struct, frozen=True, gc=False):
    name: str
    slots: int
    # The age of its newest ad, and how far its clock is ahead of the collector's.
    ad_age: int | None
    skew: int | None
    # Whether a startd on it answered in this cycle.
    verified: bool


class CheckRun(Struct, frozen=True):
    name: str
    seconds: float
    # Why the check failed, if it did. Its findings then neither open nor resolve.
    error: str | None = None
    # What it could not judge, and why.
    unjudged: str | None = None


class Report(Struct, frozen=True, kw_only=True):
    finished: datetime
    # The whole cycle, and the part of it spent waiting between the looks.
    seconds: float
    settle_seconds: float
    # Every open finding, worst first. One that has not changed is the same object as last cycle.
    findings: tuple[Finding, ...]
    closed: tuple[Closed, ...]
    # The silences and ignore rules that hold, and the findings that they began to cover just now.
    silences: tuple[Silence, ...] = ()
    newly_silenced: tuple[Finding, ...] = ()
    # Each collector and schedd, and each startd that was asked and failed.
    sources: tuple[SourceStatus, ...]
    # One for each enabled check and site rule.
    checks: tuple[CheckRun, ...]
    seen: Seen
    coverage: Coverage
    machines: tuple[Machine, ...]
    # The cores that the collectors list.
    cores: int
    # The cores of dark and missing machines that they list no more.
    unlisted_cores: int = 0
    # How long each direct query took.
    startd_query_seconds: tuple[float, ...] = ()
    # Ads that were too malformed to read.
    skipped_ads: int = 0
    # Whether it was made from saved output, which may hold any part of a pool.
    partial: bool = False
    # Whether `scope.machines` left no machine to check.
    empty_scope: bool = False
    # Whether startds were asked, and not one of them answered.
    no_startd_answers: bool = False

    @property
    def pool_cores(self) -> int:
        return self.cores + self.unlisted_cores

    @property
    def collector_answered(self) -> bool:
        return any(s.kind == "collector" and s.state != State.FAILED for s in self.sources)

    @property
    def blind_spots(self) -> list[str]:
        """The reasons why the pool cannot be called clean, even with no finding."""
        spots = [f"the check {run.name} failed: {run.error}" for run in self.checks if run.error]
        schedds = [source for source in self.sources if source.kind == "schedd"]
        spots += [f"schedd {s.name} went unread: {s.reason}" for s in schedds if s.reason]
        if self.partial:
            unread = [s for s in self.sources if s.reason and s.kind != "schedd"]
            spots += [f"{s.kind} {s.name} went unread: {s.reason}" for s in unread]
        elif not self.collector_answered:
            spots.append("no collector answered")
        elif not schedds:
            spots.append("no collector lists a schedd")
        if self.no_startd_answers and not self.partial:
            spots.append(
                "no startd that was asked answered (if none can be reached from here, "
                "set direct = false under [scope])"
            )
        if self.empty_scope:
            spots.append("no slot meets scope.machines")
        return spots

    @property
    def incomplete_checks(self) -> list[str]:
        return [run.name for run in self.checks if run.unjudged]

    @property
    def unjudged_by_reason(self) -> dict[str, list[str]]:
        return gather((run.unjudged, run.name) for run in self.checks if run.unjudged)

    @property
    def found_pool(self) -> bool:
        has_schedd = any(source.kind == "schedd" for source in self.sources)
        return self.partial or (self.collector_answered and has_schedd)

    @property
    def verdict(self) -> Verdict:
        if not self.found_pool:
            return "unknown"
        severities = {finding.severity for finding in self.findings if not finding.ignored}
        if severities - {"notice"}:
            return "critical" if "critical" in severities else "warning"
        return "unknown" if self.blind_spots else "clean"

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "findings": [finding.as_json(self.finished) for finding in self.findings],
            "sources": [
                {"kind": s.kind, "name": s.name, "state": s.state.value}
                | ({"reason": s.reason} if s.reason else {})
                for s in self.sources
            ],
            "seen": structs.asdict(self.seen),
            "coverage": structs.asdict(self.coverage) | {"skipped_ads": self.skipped_ads},
            "failed_checks": {run.name: run.error for run in self.checks if run.error},
            "unjudged": {run.name: run.unjudged for run in self.checks if run.unjudged},
        }


def by_cause(findings: Iterable[Finding]) -> dict[tuple[str, Source], list[Finding]]:
    return gather(((finding.check, finding.blame), finding) for finding in findings)
