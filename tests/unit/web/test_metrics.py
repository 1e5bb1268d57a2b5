"""After a change that is meant, UPDATE_GOLDEN=1 rewrites metrics.golden."""

import os
import re
from pathlib import Path

import pytest
from msgspec import structs

from reconciler.config import Settings
from reconciler.model.alerts import ReceiverStatus
from reconciler.model.report import CheckRun, Coverage, Machine, SourceStatus
from reconciler.model.source import State
from reconciler.web.metrics import VERSION, exposition
from tests.support.paths import ROOT
from tests.support.prometheus import promtool
from tests.support.reports import finding, half_lost, report, samples, status

GOLDEN = Path(__file__).with_name("metrics.golden")


def exported(of):
    return samples(exposition(status(of), Settings()))


def total(series, name):
    return sum(value for key, value in series.items() if key[0] == name)


def test_metrics_match_the_golden_file_and_satisfy_promtool(site):
    troubled = report(
        [
            finding(1, severity="critical", cores=8),
            finding(2, confidence="probable"),
            finding(3, 'ep"2\\\n<b>é'),
            finding(4, ignored="under repair", severity="critical", cores=64),
            finding(5, check="clock_skew", schedd=None, cores=0),
        ],
        sources=(
            SourceStatus("collector", "cm1", State.OK, seconds=0.25),
            SourceStatus("collector", "cm2", State.REFILLING, "started 5 s ago", 0.125),
            SourceStatus("schedd", "ap1.example.org", State.FAILED, "timed out", 60),
            SourceStatus("startd", "ep3.example.org", State.FAILED, "timed out", 10),
        ),
        checks=(
            CheckRun("phantom_job", 0.5),
            CheckRun("clock_skew", 0.25),
            CheckRun("too_many_cpus", 0.125, error="KeyError: 'Cpus'"),
        ),
        coverage=Coverage(startds=4, answered=2, failed=1, not_asked=1, slots_verified=20),
        skipped_ads=2,
    )
    machines = [Machine("a", 1, 10, -900, True), Machine("b", 1, 20, 1, True)]
    machines += [Machine("c", 1, 700, 0, False), Machine("d", 1, None, None, True)]
    pager = ReceiverStatus(
        name="pager",
        pending=2,
        oldest_pending_seconds=90,
        delivered=7,
        failed_attempts=3,
        dropped=1,
    )
    site.settings = Settings(docs_url="https://ops.example.org/reconciler/")
    site.show(
        structs.replace(troubled, machines=tuple(machines)),
        cycles=12,
        last_success=1_798_909_200,
        store_error="disk full",
        reload_failed=True,
        receivers=(pager,),
    )

    response = site.get("/metrics")

    text = response.data.decode().replace(f'version="{VERSION}"', 'version="VERSION"')
    if os.environ.get("UPDATE_GOLDEN"):
        GOLDEN.write_text(text)
    assert text == GOLDEN.read_text()
    assert response.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert promtool("check", "metrics", stdin=response.data) == (0, "")


def test_before_the_first_cycle_nothing_claims_that_all_is_well():
    series = exported(None)

    assert series["cycles_total",] == series["last_success_timestamp_seconds",] == 0
    assert not {key[0] for key in series} & {"findings", "verdict", "source_up", "lost_cores"}


def test_series_do_not_grow_with_the_pool_and_totals_stay_exact():
    small, large = exported(half_lost(50)), exported(half_lost(1000))

    assert len(large) == len(small)
    for name in "findings", "findings_by_severity", "findings_by_machine", "findings_by_schedd":
        assert total(large, name) == 5000
    assert not [key for key in large if any("#" in part for part in key)]


def test_the_worst_machines_are_named_and_no_name_can_spoil_the_total():
    findings = [finding(n, f"ep{n}") for n in range(30)] + [finding(n, "ep29") for n in (31, 32)]
    findings += [finding(40 + n, name) for n, name in enumerate(["(other)", "(none)", ""] * 2)]

    series = exported(report(findings))

    assert series["findings_by_machine", "ep29"] == 3
    assert total(series, "findings_by_machine") == len(findings)


def test_an_ignored_finding_counts_nowhere_else():
    series = exported(report([finding(severity="critical", ignored="known", cores=40)]))

    assert series.pop(("ignored_findings", "phantom_job")) == 1
    clean = exported(report())
    del clean["ignored_findings", "phantom_job"]
    assert series == clean


@pytest.mark.parametrize("state", [State.FAILED, State.REFILLING])
def test_a_collector_without_all_its_ads_gives_no_size_to_compare_losses_with(state):
    series = exported(report([finding()], sources=(SourceStatus("collector", "cm", state),)))

    assert ("listed_cores",) not in series


def test_the_manual_lists_every_metric_and_the_rules_use_no_other():
    names = set(re.findall(r"# TYPE htcondor_reconciler_(\w+)", GOLDEN.read_text()))
    tables = (ROOT / "docs/metrics.md").read_text().partition("\n## Metrics\n")[2]
    rules = "".join(path.read_text() for path in ROOT.glob("deploy/prometheus/*.rules.yml"))

    assert set(re.findall(r"^\| `(\w+)`", tables, re.MULTILINE)) == names
    assert set(re.findall(r"htcondor_reconciler_(\w+)", rules)) <= names
