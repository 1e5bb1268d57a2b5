"""Logs a cycle, with a line for each cause that changed and not for each finding."""

import structlog

from reconciler.model.memory import Memory
from reconciler.model.report import Report, by_cause
from reconciler.model.source import State

log = structlog.get_logger(__name__)

MAX_CAUSES = 20


def log_cycle(report: Report, last: Report | None, before: Memory, save_seconds: float) -> None:
    _log_sources(report, last)
    opened = [f for f in report.findings if (f.check, f.key) not in before.findings]
    changes = {"opened": opened}
    for finding in report.findings:
        was = before.findings.get((finding.check, finding.key))
        if was and was.finding.severity != finding.severity:
            changes.setdefault(f"turned {finding.severity}", []).append(finding)
    for closed in report.closed:
        changes.setdefault(closed.how, []).append(closed.finding)
    for change, findings in changes.items():
        for (check, daemon), group in list(by_cause(findings).items())[:MAX_CAUSES]:
            log.info(
                f"findings {change}",
                check=check,
                daemon=daemon.name,
                count=len(group),
                severity=group[0].severity,
                summary=group[0].summary_at(report.finished),
            )
    log.info(
        "cycle finished",
        verdict=report.verdict,
        blind_spots=len(report.blind_spots),
        incomplete_checks=len(report.incomplete_checks),
        findings=len(report.findings),
        opened=len(opened),
        closed=len(report.closed),
        running_jobs=report.seen.running_jobs,
        slots=report.seen.slots,
        startds_answered=report.coverage.answered,
        seconds=round(report.seconds, 2),
        settle_seconds=round(report.settle_seconds, 2),
        save_seconds=round(save_seconds, 2),
    )


def _log_sources(report: Report, last: Report | None) -> None:
    failed = {(s.kind, s.name) for s in (last.sources if last else ()) if s.state is State.FAILED}
    for source in report.sources:
        fails = source.state is State.FAILED
        if source.kind == "startd" or fails == ((source.kind, source.name) in failed):
            continue
        if fails:
            log.warning("source failed", kind=source.kind, name=source.name, reason=source.reason)
        else:
            log.info("source answers again", kind=source.kind, name=source.name)
