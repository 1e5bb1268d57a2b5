"""Groups findings into alerts, and decides when each starts, repeats and resolves. Pure."""

from collections.abc import Iterable
from datetime import datetime
from hashlib import blake2b

from msgspec import structs

from reconciler.alerts import wording
from reconciler.alerts.own_faults import Fault, is_own
from reconciler.config import Settings
from reconciler.model.alerts import AlertState
from reconciler.model.finding import WORST_FIRST, Finding, Severity
from reconciler.model.groups import gather
from reconciler.model.report import Report

QUIET_INTERVALS = 3
# Alertmanager asks its clients to go on sending a resolved alert for this long.
KEEP_RESOLVED = 300

# A check, a daemon's name, and an owner or "". A schedd and a startd of one name have one label,
# so one alert.
Cause = tuple[str, str, str]
# The labels and annotations of an alert that should be firing.
_Wanted = tuple[dict[str, str], dict[str, str]]


def labels_of(cause: Cause, severity: Severity, settings: Settings) -> dict[str, str]:
    check, daemon, owner = cause
    labels = {"alertname": check, "pool": settings.pool, "severity": severity, "daemon": daemon}
    return labels | ({"owner": owner} if owner else {})


def urgency(labels: dict[str, str]) -> int:
    """Returns a sort key that puts critical alerts first and notices last."""
    return WORST_FIRST.index(labels["severity"])


def fingerprint(labels: dict[str, str]) -> str:
    return blake2b(repr(sorted(labels.items())).encode(), digest_size=8).hexdigest()


def advance(
    before: dict[str, AlertState], report: Report, settings: Settings, clock: float
) -> dict[str, AlertState]:
    """Returns the alerts after this cycle. Those to announce have `announced` set to `clock`."""
    wanted = {
        cause: (
            labels_of(cause, of[0].severity, settings),
            wording.of_findings(of, cause[2], settings, report.finished),
        )
        for cause, of in _causes(each for each in report.findings if not each.ignored).items()
    }
    silenced = {
        cause: wording.of_silence(of[0], report.silences)
        for cause, of in _causes(report.newly_silenced).items()
        if cause not in wanted
    }
    # Resolved alerts about the reconciler are forgotten here, with those about the pool.
    own = {key: alert for key, alert in before.items() if is_own(alert) and alert.firing}
    others = {key: alert for key, alert in before.items() if key not in own}
    return own | _advance(others, wanted, silenced, settings, clock, report.finished)


def advance_own(
    before: dict[str, AlertState],
    faults: Iterable[Fault],
    settings: Settings,
    clock: float,
    now: datetime,
    may_end: bool,
) -> dict[str, AlertState]:
    """Returns the alerts, with only those about the reconciler brought up to date."""
    own = {key: alert for key, alert in before.items() if is_own(alert)}
    of_pool = {key: alert for key, alert in before.items() if key not in own}
    kept = () if may_end else (alert for alert in own.values() if alert.firing)
    wanted = {_cause(alert): (alert.labels, alert.annotations) for alert in kept}
    for fault in faults:
        cause = fault.name, fault.daemon, ""
        wanted[cause] = (
            labels_of(cause, fault.severity, settings),
            wording.of_fault(fault, settings),
        )
    return of_pool | _advance(own, wanted, {}, settings, clock, now)


def _advance(
    before: dict[str, AlertState],
    wanted: dict[Cause, _Wanted],
    silenced: dict[Cause, str],
    settings: Settings,
    clock: float,
    now: datetime,
) -> dict[str, AlertState]:
    alerts, hold = {}, QUIET_INTERVALS * settings.interval
    by_owner = {(check, daemon, "") for check, daemon, owner in wanted if owner}
    for key, alert in before.items():
        labels, annotations = wanted.get(_cause(alert), (None, {}))
        if not alert.firing:
            if alert.told or clock - alert.announced < max(KEEP_RESOLVED, hold):
                alerts[key] = alert
        elif why := silenced.get(_cause(alert)):
            # It ends at once: the wait is only there to see whether a fault comes back.
            noted = structs.replace(alert, annotations=alert.annotations | {"silenced": why})
            alerts[key] = _resolved(noted, None, now, clock)
        elif labels == alert.labels:
            alerts[key] = structs.replace(alert, annotations=annotations, quiet_since=None)
        else:
            quiet_since = clock if alert.quiet_since is None else alert.quiet_since
            alerts[key] = structs.replace(alert, quiet_since=quiet_since)
            # A new severity is a new alert. A worse one takes over at once; a milder one waits.
            rose = labels is not None and (
                labels["severity"] == "critical" or urgency(labels) < urgency(alert.labels)
            )
            if rose or clock - quiet_since >= hold:
                successor = "an alert for each owner" if _cause(alert) in by_owner else None
                successor = f"a {labels['severity']} alert" if labels else successor
                alerts[key] = _resolved(alerts[key], successor, now, clock)

    firing = {_cause(alert) for alert in alerts.values() if alert.firing}
    for cause, (labels, annotations) in wanted.items():
        if cause not in firing:
            key = fingerprint(labels)
            # A receiver that was never sent the alert's resolution still takes it to be firing.
            told = alerts[key].told if key in alerts else ()
            alerts[key] = AlertState(
                labels=labels, annotations=annotations, starts=now, announced=clock, told=told
            )
    return _with_repeats(alerts, settings.alerts.repeat, clock)


def is_about_to_resolve(alert: AlertState, settings: Settings, clock: float) -> bool:
    """Returns whether half of the wait before it resolves has passed."""
    quiet_for = 0 if alert.quiet_since is None else clock - alert.quiet_since
    return alert.firing and quiet_for > QUIET_INTERVALS * settings.interval / 2


def _causes(told: Iterable[Finding]) -> dict[Cause, list[Finding]]:
    causes: dict[Cause, list[Finding]] = {}
    groups = gather(((each.check, each.blame.name, _owner(each)), each) for each in told)
    for (check, daemon, owner), findings in groups.items():
        causes.setdefault((check, wording.name(daemon), wording.name(owner)), []).extend(findings)
    return causes


def _owner(finding: Finding) -> str:
    """Returns the owner to tell. A machine's fault is one alert, whoever's jobs it hits."""
    return (finding.owner or "") if finding.owned or finding.severity == "notice" else ""


def _cause(alert: AlertState) -> Cause:
    return alert.labels["alertname"], alert.labels["daemon"], alert.labels.get("owner", "")


def _resolved(alert: AlertState, successor: str | None, now: datetime, clock: float) -> AlertState:
    annotations = alert.annotations
    if successor:
        annotations = annotations | {"superseded": f"It goes on as {successor}."}
    # The wall clock may have stepped back since it started.
    ends = max(now, alert.starts)
    return structs.replace(alert, annotations=annotations, ends=ends, announced=clock)


def _with_repeats(
    alerts: dict[str, AlertState], repeat: float, clock: float
) -> dict[str, AlertState]:
    """Repeats a check's alerts together, or 500 that began one by one would be 500 messages."""
    live = {key: a for key, a in alerts.items() if a.firing and a.quiet_since is None}
    due = {_repeat_group(a) for a in live.values() if clock - a.announced >= repeat}
    return alerts | {
        key: structs.replace(alert, announced=clock, repeats=alert.repeats + 1)
        for key, alert in live.items()
        if _repeat_group(alert) in due
    }


def _repeat_group(alert: AlertState) -> tuple[str, bool]:
    # A notice that nobody hears must not bring a warning's repeat forward.
    return alert.labels["alertname"], alert.labels["severity"] == "notice"
