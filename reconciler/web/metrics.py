"""Prometheus metrics. The number of series follows the checks and schedds, never the slots."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import filterfalse, product
from operator import attrgetter
from typing import Any, get_args

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import Metric

from reconciler.config import Settings
from reconciler.model.finding import Confidence, Finding, Severity
from reconciler.model.report import Report
from reconciler.model.source import State
from reconciler.model.status import Status
from reconciler.web.latest import once_per_report

PREFIX = "htcondor_reconciler_"
VERSION = version("htcondor-reconciler")
# Machines and schedds that get a series of their own. The rest share one, so sums stay exact.
NAMED_PLACES = 20
OTHER_PLACES = "(other)"
NO_PLACE = "(none)"
VERDICTS = {"clean": 0, "warning": 1, "critical": 2, "unknown": 3}


class Metrics:
    """A collector over one Status."""

    def __init__(self, status: Status, settings: Settings) -> None:
        self._status = status
        self._settings = settings

    def exposition(self) -> bytes:
        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry)

    def collect(self) -> Iterator[Metric]:
        # While the first cycle is under way these are absent: a zero would say that all is well.
        if self._status.report or self._status.out_of_date:
            yield from _of_verdict(self._status)
        if report := self._status.report:
            yield from _of_report(report)
        yield from _of_daemon(self._status, self._settings)
        yield from _of_receivers(self._status)


def _of_verdict(status: Status) -> Iterator[Metric]:
    yield _plain(
        "verdict", "0 clean, 1 warning, 2 critical, 3 could not tell.", VERDICTS[status.verdict]
    )
    yield _plain("verdict_age_seconds", "How long ago the last cycle finished.", status.report_age)
    yield _plain(
        "blind_spots", "Reasons why the pool cannot be called clean.", len(status.blind_spots)
    )


@once_per_report
def _of_report(report: Report) -> list[Metric]:
    return [*_of_findings(report), *_of_sources(report), *_of_cycle(report)]


def _of_findings(report: Report) -> Iterator[Metric]:
    checks = [run.name for run in report.checks]
    counting = list(filterfalse(attrgetter("ignored"), report.findings))
    kinds = _count(counting, "check", "confidence", "severity", "cores")
    by_confidence = dict.fromkeys(product(checks, get_args(Confidence)), 0)
    by_severity = dict.fromkeys(product(checks, get_args(Severity)), 0)
    cores = by_confidence.copy()
    for (check, confidence, severity, each), count in kinds.items():
        by_confidence[check, confidence] += count
        by_severity[check, severity] += count
        cores[check, confidence] += count * each
    ignored = _count(filter(attrgetter("ignored"), report.findings), "check")

    yield _labelled(
        "findings", "Open findings that are not ignored.", "check,confidence", by_confidence
    )
    yield _labelled(
        "findings_by_severity", "The same findings by severity.", "check,severity", by_severity
    )
    yield _labelled(
        "findings_by_machine",
        f"The same findings on the {NAMED_PLACES} machines with the most, and on the rest.",
        "machine",
        _capped(_count(counting, "machine")),
    )
    yield _labelled(
        "findings_by_schedd",
        f"The same findings of the {NAMED_PLACES} schedds with the most, and of the rest.",
        "schedd",
        _capped(_count(counting, "schedd")),
    )
    yield _labelled(
        "ignored_findings",
        "Open findings that an ignore rule covers.",
        "check",
        {check: ignored[check] for check in checks},
    )
    yield _labelled(
        "lost_cores",
        "Cores that do no useful work because of findings that are not ignored.",
        "check,confidence",
        cores,
    )
    # A collector that is down or refilling would make any loss look like the whole pool.
    if any(source.kind == "collector" and source.state is State.OK for source in report.sources):
        yield _plain("listed_cores", "Cores that the collectors list.", report.cores)


def _of_sources(report: Report) -> Iterator[Metric]:
    sources = {(s.kind, s.name): s for s in report.sources if s.kind in ("collector", "schedd")}
    coverage, machines = report.coverage, report.machines
    slots = max(report.seen.slots, coverage.slots_verified, 1)
    yield _labelled(
        "source_up",
        "Whether a collector or schedd answered in the last cycle.",
        "kind,name",
        {key: source.state in (State.OK, State.REFILLING) for key, source in sources.items()},
    )
    yield _labelled(
        "source_query_seconds",
        "How long a collector or schedd took to read.",
        "kind,name",
        {key: source.seconds for key, source in sources.items()},
    )
    yield _labelled(
        "startds",
        "Known startds, by what came of asking them directly in the last cycle.",
        "state",
        {"answered": coverage.answered, "failed": coverage.failed, "not_asked": coverage.not_asked},
    )
    yield _plain(
        "verified_slots_ratio",
        "The share of slots that their own startd spoke for in the last cycle.",
        coverage.slots_verified / slots,
    )
    yield _spread(
        "startd_query_seconds", "How long a direct query took.", report.startd_query_seconds
    )
    yield _spread(
        "ad_age_seconds",
        "The age of each machine's newest ad in the collector.",
        (machine.ad_age for machine in machines if machine.ad_age is not None),
    )
    yield _spread(
        "clock_skew_seconds",
        "How far each machine's clock is from the collector's, either way.",
        (abs(machine.skew) for machine in machines if machine.skew is not None),
    )
    yield _plain("skipped_ads", "Ads too malformed to read in the last cycle.", report.skipped_ads)


def _of_cycle(report: Report) -> Iterator[Metric]:
    yield _plain(
        "last_cycle_duration_seconds",
        "How long the last cycle took, with its wait between the two looks.",
        report.seconds,
    )
    yield _plain(
        "last_cycle_settle_seconds",
        "How long the last cycle waited between its two looks.",
        report.settle_seconds,
    )
    yield _labelled(
        "check_duration_seconds",
        "How long a check took in the last cycle.",
        "check",
        {run.name: run.seconds for run in report.checks},
    )
    yield _labelled(
        "check_failed",
        "Whether a check failed in the last cycle.",
        "check",
        {run.name: bool(run.error) for run in report.checks},
    )
    yield _labelled(
        "check_incomplete",
        "Whether a check left something unjudged in the last cycle.",
        "check",
        {run.name: bool(run.unjudged) for run in report.checks},
    )


def _of_daemon(status: Status, settings: Settings) -> Iterator[Metric]:
    yield _plain("cycles_total", "Cycles finished since the process started.", status.cycles)
    yield _plain(
        "last_success_timestamp_seconds",
        "When a cycle in which a collector answered last finished; 0 before the first.",
        status.last_success,
    )
    yield _plain("interval_seconds", "The time set between cycles.", settings.interval)
    yield _plain(
        "out_of_date", "Whether no cycle has finished for three intervals.", status.out_of_date
    )
    yield _plain(
        "stalled",
        "Whether cycles crash, hang, or take longer than the deadlines allow.",
        status.stalled,
    )
    yield _plain(
        "store_failed", "Whether the last save to the database failed.", bool(status.store_error)
    )
    yield _plain(
        "history_lost",
        "Whether the database was emptied, replaced or deleted within three intervals.",
        bool(status.store_loss),
    )
    yield _plain(
        "reload_failed",
        "Whether the last reload of the settings was refused.",
        status.reload_failed,
    )
    yield _labelled(
        "info",
        "The version, and where the status page and the runbooks are reached.",
        "version,url",
        {(VERSION, settings.base_url): 1},
    )


def _of_receivers(status: Status) -> Iterator[Metric]:
    for name, meaning, field in (
        ("pending", "Messages that wait for delivery.", "pending"),
        ("oldest_pending_seconds", "How long the oldest has waited.", "oldest_pending_seconds"),
        ("delivered_total", "Messages delivered.", "delivered"),
        ("failed_attempts_total", "Attempts at delivery that failed.", "failed_attempts"),
        ("dropped_total", "Alerts that were given up untold.", "dropped"),
    ):
        values = {receiver.name: getattr(receiver, field) for receiver in status.receivers}
        yield _labelled(f"alerts_{name}", meaning, "receiver", values)


def _count(findings: Iterable[Finding], *fields: str) -> Counter[Any]:
    """A loop in Python would hand the GIL to a running cycle every 5 ms."""
    return Counter(map(attrgetter(*fields), findings))


def _capped(counts: Counter[str | None]) -> dict[str, int]:
    nowhere = counts.pop(None, 0) + counts.pop("", 0)
    named = {
        name: count
        for name, count in counts.most_common(NAMED_PLACES)
        if name and name not in (OTHER_PLACES, NO_PLACE)
    }
    return named | {OTHER_PLACES: counts.total() - sum(named.values()), NO_PLACE: nowhere}


def _spread(name: str, meaning: str, values: Iterable[float]) -> Metric:
    ordered: Sequence[float] = sorted(values)
    shares = {"median": 0.5, "p90": 0.9, "max": 1.0} if ordered else {}
    last = len(ordered) - 1
    points = {stat: ordered[round(share * last)] for stat, share in shares.items()}
    return _labelled(name, meaning, "stat", points)


def _plain(name: str, meaning: str, value: float) -> Metric:
    return _labelled(name, meaning, "", {(): value})


def _labelled(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    """`values` is keyed by the value of the one label, or by a tuple of several."""
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(PREFIX + name.removesuffix("_total"), meaning, kind)
    for key, value in values.items():
        pairs = zip(labels.split(","), key if isinstance(key, tuple) else (key,), strict=False)
        metric.add_sample(PREFIX + name, dict(pairs), value)
    return metric
