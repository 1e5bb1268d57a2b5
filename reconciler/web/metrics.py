"""Exports Prometheus metrics. Their number grows with the checks and schedds, never the slots."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import filterfalse, product
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from reconciler.config import Settings
from reconciler.model.errors import EXIT_CODES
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
# Each metric's help text.
_HELP = {
    "verdict": "0 clean, 1 warning, 2 critical, 3 could not tell.",
    "verdict_age_seconds": "How long ago the last cycle finished.",
    "blind_spots": "Reasons why the pool cannot be called clean.",
    "findings": "Open findings that are not ignored.",
    "findings_by_severity": "The same findings by severity.",
    "findings_by_machine": f"The same findings on the {NAMED_PLACES} machines with the most, "
    "and on the rest.",
    "findings_by_schedd": f"The same findings of the {NAMED_PLACES} schedds with the most, "
    "and of the rest.",
    "ignored_findings": "Open findings that a silence or an ignore rule covers.",
    "lost_cores": "Cores that do no useful work because of findings that are not ignored.",
    "listed_cores": "Cores that the collectors list.",
    "pool_cores": "The same, and those of dark or missing machines that are listed no more.",
    "source_up": "Whether a collector or schedd answered in the last cycle.",
    "source_query_seconds": "How long a collector or schedd took to read.",
    "startds": "Known startds, by what came of asking them directly in the last cycle.",
    "verified_slots_ratio": "The share of slots that their own startd spoke for in the last cycle.",
    "startd_query_seconds": "How long a direct query took.",
    "ad_age_seconds": "The age of each machine's newest ad in the collector.",
    "clock_skew_seconds": "How far each machine's clock is from the collector's, either way.",
    "skipped_ads": "Ads too malformed to read in the last cycle.",
    "last_cycle_duration_seconds": "How long the last cycle took, "
    "with its wait between the two looks.",
    "last_cycle_settle_seconds": "How long the last cycle waited between its two looks.",
    "check_duration_seconds": "How long a check took in the last cycle.",
    "check_failed": "Whether a check failed in the last cycle.",
    "check_incomplete": "Whether a check left something unjudged in the last cycle.",
    "cycles_total": "Cycles finished since the process started.",
    "last_success_timestamp_seconds": "When a cycle in which a collector answered last finished; "
    "0 before the first.",
    "interval_seconds": "The time set between cycles.",
    "out_of_date": "Whether no cycle has finished for three intervals.",
    "stalled": "Whether cycles crash, hang, or take longer than the deadlines allow.",
    "store_failed": "Whether the last save to the database failed.",
    "history_lost": "Whether the database was emptied, replaced or deleted within three intervals.",
    "reload_failed": "Whether the last reload of the settings was refused.",
    "info": "The version, and where the status page and the runbooks are reached.",
    "alerts_pending": "Messages that wait for delivery.",
    "alerts_oldest_pending_seconds": "How long the oldest has waited.",
    "alerts_delivered_total": "Messages delivered.",
    "alerts_failed_attempts_total": "Attempts at delivery that failed.",
    "alerts_dropped_total": "Alerts that were given up untold.",
}


def exposition(status: Status, settings: Settings) -> bytes:
    metrics: list[Metric] = []
    # While the first cycle is under way these are absent: a zero would say that all is well.
    if status.report or status.out_of_date:
        metrics += _of_verdict(status)
    if status.report:
        metrics += _of_report(status.report)
    metrics += _of_daemon(status, settings)
    return generate_latest(SimpleNamespace(collect=lambda: metrics))


def _of_verdict(status: Status) -> Iterator[Metric]:
    yield _plain("verdict", EXIT_CODES[status.verdict])
    yield _plain("verdict_age_seconds", status.report_age)
    yield _plain("blind_spots", len(status.blind_spots))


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

    yield _labelled("findings", "check,confidence", by_confidence)
    yield _labelled("findings_by_severity", "check,severity", by_severity)
    yield _labelled("findings_by_machine", "machine", _capped(_count(counting, "machine")))
    yield _labelled("findings_by_schedd", "schedd", _capped(_count(counting, "schedd")))
    yield _labelled("ignored_findings", "check", {check: ignored[check] for check in checks})
    yield _labelled("lost_cores", "check,confidence", cores)
    # A collector that is down or refilling would make any loss look like the whole pool.
    if any(source.kind == "collector" and source.state is State.OK for source in report.sources):
        yield _plain("listed_cores", report.cores)
        yield _plain("pool_cores", report.pool_cores)


def _of_sources(report: Report) -> Iterator[Metric]:
    sources = {(s.kind, s.name): s for s in report.sources if s.kind in ("collector", "schedd")}
    up = {key: source.state in (State.OK, State.REFILLING) for key, source in sources.items()}
    coverage, machines = report.coverage, report.machines
    startds = {state: getattr(coverage, state) for state in ("answered", "failed", "not_asked")}
    slots = max(report.seen.slots, coverage.slots_verified, 1)
    yield _labelled("source_up", "kind,name", up)
    yield _labelled("source_query_seconds", "kind,name", {k: s.seconds for k, s in sources.items()})
    yield _labelled("startds", "state", startds)
    yield _plain("verified_slots_ratio", coverage.slots_verified / slots)
    yield _spread("startd_query_seconds", report.startd_query_seconds)
    yield _spread("ad_age_seconds", (m.ad_age for m in machines if m.ad_age is not None))
    yield _spread("clock_skew_seconds", (abs(m.skew) for m in machines if m.skew is not None))
    yield _plain("skipped_ads", report.skipped_ads)


def _of_cycle(report: Report) -> Iterator[Metric]:
    runs = report.checks
    yield _plain("last_cycle_duration_seconds", report.seconds)
    yield _plain("last_cycle_settle_seconds", report.settle_seconds)
    yield _labelled("check_duration_seconds", "check", {run.name: run.seconds for run in runs})
    yield _labelled("check_failed", "check", {run.name: bool(run.error) for run in runs})
    yield _labelled("check_incomplete", "check", {run.name: bool(run.unjudged) for run in runs})


def _of_daemon(status: Status, settings: Settings) -> Iterator[Metric]:
    yield _plain("cycles_total", status.cycles)
    yield _plain("last_success_timestamp_seconds", status.last_success)
    yield _plain("interval_seconds", settings.interval)
    yield _plain("out_of_date", status.out_of_date)
    yield _plain("stalled", status.stalled)
    yield _plain("store_failed", bool(status.store_error))
    yield _plain("history_lost", bool(status.store_loss))
    yield _plain("reload_failed", status.reload_failed)
    yield _labelled("info", "version,url", {(VERSION, settings.base_url): 1})
    for name in filter(lambda name: name.startswith("alerts_"), _HELP):
        count = attrgetter(name.removeprefix("alerts_").removesuffix("_total"))
        yield _labelled(name, "receiver", {each.name: count(each) for each in status.receivers})


def _count(findings: Iterable[Finding], *fields: str) -> Counter[Any]:
    """Counts findings by these fields. A Python loop would hand the GIL to a cycle every 5 ms."""
    return Counter(map(attrgetter(*fields), findings))


def _capped(counts: Counter[str | None]) -> dict[str, int]:
    nowhere = counts.pop(None, 0) + counts.pop("", 0)
    named = {
        name: count
        for name, count in counts.most_common(NAMED_PLACES)
        if name and name not in (OTHER_PLACES, NO_PLACE)
    }
    return named | {OTHER_PLACES: counts.total() - sum(named.values()), NO_PLACE: nowhere}


def _spread(name: str, values: Iterable[float]) -> Metric:
    ordered = sorted(values)
    shares = {"median": 0.5, "p90": 0.9, "max": 1.0} if ordered else {}
    last = len(ordered) - 1
    points = {stat: ordered[round(share * last)] for stat, share in shares.items()}
    return _labelled(name, "stat", points)


def _plain(name: str, value: float) -> Metric:
    return _labelled(name, "", {(): value})


def _labelled(name: str, labels: str, values: Mapping[Any, float]) -> Metric:
    """Returns a metric. `values` is keyed by the one label's value, or by a tuple of several."""
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(PREFIX + name.removesuffix("_total"), _HELP[name], kind)
    for key, value in values.items():
        pairs = zip(labels.split(","), key if isinstance(key, tuple) else (key,), strict=False)
        metric.add_sample(PREFIX + name, dict(pairs), value)
    return metric
