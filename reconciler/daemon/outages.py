"""Gives the history a row for each outage of a collector or schedd that opened no finding.

A finding needs two failed looks in one cycle. An outage can cover one look and last over a minute.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.checks.common.remedies import word
from reconciler.checks.unreachable_daemon import NAME
from reconciler.model.action import Advice
from reconciler.model.finding import Closed, Finding
from reconciler.model.memory import Memory
from reconciler.model.report import Report
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Failure, Source, State
from reconciler.model.subject import Daemon
from reconciler.model.text import printable
from reconciler.sources.reader import CheckNeeds, Reader


class FailureNotingReader(Reader):
    """Keeps the failures of the first look, which an answer at the second would hide."""

    failed_at_first: dict[Source, str]

    def first_look(self, memory: Memory, needs: CheckNeeds) -> Snapshot:
        pool = super().first_look(memory, needs)
        views = pool.collectors_and_schedds()
        self.failed_at_first = {v.source: str(v.failure) for v in views if v.state is State.FAILED}
        return pool


class _Outage(NamedTuple):
    since: datetime
    reason: str


class BriefOutages:
    def __init__(self) -> None:
        self._ongoing: dict[Source, _Outage] = {}

    def ended(self, failed_at_first: dict[Source, str], report: Report) -> list[Closed]:
        sources = {Source(s.kind, s.name): s for s in report.sources if s.kind != "startd"}
        failing = {key: str(s.reason) for key, s in sources.items() if s.state is State.FAILED}
        began = report.finished - timedelta(seconds=report.seconds)
        outages = {key: _Outage(report.finished, reason) for key, reason in failing.items()}
        outages |= {key: _Outage(began, reason) for key, reason in failed_at_first.items()}
        outages |= self._ongoing
        if not outages or all(run.name != NAME for run in report.checks):
            return []
        findings = *report.findings, *(closed.finding for closed in report.closed)
        recorded = {finding.blame for finding in findings if finding.check == NAME}
        # A crashed worker is our own fault, and says nothing of the daemon.
        unrecorded = {
            key: outage
            for key, outage in outages.items()
            if key in sources and key not in recorded and outage.reason != Failure.CRASHED
        }
        self._ongoing = {key: outage for key, outage in unrecorded.items() if key in failing}
        return [_row(key, outage) for key, outage in unrecorded.items() if key not in failing]


def _row(source: Source, outage: _Outage) -> Closed:
    finding = Finding(
        check=NAME,
        key=str(source),
        subject=Daemon(source.name, source.kind),
        machine=None,
        schedd=source.name if source.kind == "schedd" else None,
        severity="warning",
        confidence="probable",
        since=outage.since.replace(microsecond=0),
        began=outage.since.replace(microsecond=0),
        summary=printable(f"The {source} did not answer ({outage.reason}), and then did again."),
        evidence={"kind": source.kind, "reason": outage.reason},
        remedy=word([Advice("It was back too soon for an alert. Its log may say what happened.")]),
        blame=source,
    )
    return Closed(finding, "resolved")
