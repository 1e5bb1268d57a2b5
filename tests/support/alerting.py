"""Findings and reports for the tests of alerting, which needs no pool."""

from datetime import UTC, datetime

from reconciler.config import Settings
from reconciler.model.source import Source
from tests.support import reports

SECRET = "whsec_c2lnbmluZy1rZXktZm9yLXRlc3RzLW9ubHktMDEyMw=="


def finding(daemon="ep1", number=0, kind="startd", **changes):
    subject = f"ap1#{number}.0#1"
    brief = {"subject": subject, "summary": f"{subject} is lost", "severity": "critical"}
    return reports.finding(number, daemon, blame=Source(kind, daemon), **brief | changes)


def notice(owner, **changes):
    """A finding about one owner's jobs."""
    usual = {"check": "held_job", "severity": "notice", "owned": True, "evidence": {"owner": owner}}
    return finding("ap1", kind="schedd", key=owner, **usual | changes)


def report(findings=(), finished=None):
    return reports.report(findings, finished=finished or datetime.now(UTC))


def settings_with(interval=60, pool="campus", **alerts):
    return Settings.model_validate({"interval": interval, "pool": pool, "alerts": alerts})


def cycle(alerter, findings=()):
    """What the daemon does with an Alerter in one cycle."""
    memory = alerter.record(report(findings))
    alerter.release()
    return memory
