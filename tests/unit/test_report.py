"""Which findings make one incident, what they cost, and what `report` says of it."""

import shutil
from contextlib import closing

import pytest

from reconciler.model.finding import Loss, WastedStartd, timestamp
from reconciler.model.source import Source
from reconciler.store import repairs
from reconciler.store.past import reading, recent_incidents
from reconciler.store.writer import Store
from tests.support.databases import column, query
from tests.support.past import Past, at
from tests.support.paths import ROOT
from tests.support.product import cli
from tests.support.saving import SCHEDD, save

# A finding that closes at minute 20 was last seen at 19, and is taken to end between the two.
HALF = 0.5


@pytest.fixture
def past(tmp_path):
    return Past(tmp_path / "db")


def period(past, since=0, until=120, machine=None):
    with reading(past.path) as read:
        return read.period(int(at(since).timestamp()), int(at(until).timestamp()), machine)


def hosts(past, **options):
    found = period(past, **options).as_json()["incidents"]
    return sorted([name.partition(".")[0] for name in each["machines"]] for each in found)


def core_minutes(past, **options):
    return pytest.approx(60 * period(past, **options).core_hours_lost, abs=0.2)


def report(past, *args):
    bounds = "--since", timestamp(at(0)), "--until", timestamp(at(60))
    return cli("report", "--database", past.path, *bounds, *args)


def test_a_racks_reboot_is_one_incident_and_each_core_counts_once(past):
    for host in "ep1", "ep2", "ep3":
        past.fault("unreachable_daemon", host, 12, 40, began=10, cores=8)
        past.phantoms(host, 4, 40, 50, began=10)
        past.fault("ghost_ad", host, 45, 55, began=7)
    past.watch(0, 60)

    (incident,) = period(past).as_json()["incidents"]
    assert incident["began"] == "2027-01-04T12:07:00Z"
    assert incident["ended"] == "2027-01-04T12:54:30Z"
    assert incident["checks"] == ["unreachable_daemon", "phantom_job", "ghost_ad"]
    assert (incident["findings"], incident["jobs"], incident["owners"]) == (18, 12, ["alice"])
    assert hosts(past) == [["ep1", "ep2", "ep3"]]
    assert core_minutes(past) == 3 * (8 * (30 - HALF) + 4 * 10)


def test_faults_that_only_overlap_stay_apart(past):
    past.fault("clock_skew", "ep1", 0)
    past.phantoms("ep1", 2, 30, 50)
    past.phantoms("ep2", 2, 35, 50)
    past.fault("stuck_slot", "ep3", 35, 50)
    past.fault("idle_claim", "ep4", 35, 50, blame=SCHEDD)
    past.fault("orphan_job", "ep5", 35, 50, blame=SCHEDD)
    past.watch(0, 60)

    assert hosts(past) == [["ep1"], ["ep1"], ["ep2"], ["ep3"], ["ep4"], ["ep5"]]


def test_a_steady_trickle_over_many_machines_is_no_endless_incident(past):
    for minute in range(30):
        past.phantoms(f"ep{minute}", 1, minute, minute + 20)
    past.watch(0, 60)

    assert {len(each) for each in hosts(past)} == {3}


def test_a_schedds_outage_takes_in_what_it_leaves(past):
    past.schedd_down(10, 20)
    past.fault("idle_claim", "ep4", 30, 50, began=20, blame=SCHEDD)
    past.fault("orphan_job", "ep5", 21, 50, blame=SCHEDD)
    past.watch(0, 60)

    assert hosts(past) == [["ep4", "ep5"]]


def test_a_later_finding_joins_two_incidents_and_both_ids_lead_to_it(past):
    past.fault("ghost_ad", "ep1", 10, 30, began=5)
    past.fault("stale_ad", "ep2", 10, 30)
    past.watch(0, 11)
    ids = [each.incident.id for each in period(past).incidents]
    for host in "ep1", "ep2":
        past.phantoms(host, 1, 12, 30, began=9)
    past.watch(12, 40)

    assert hosts(past) == [["ep1", "ep2"]]
    with reading(past.path) as read:
        assert [read.incident(each)[0].incident.id for each in ids] == [min(ids)] * 2


def test_cores_that_change_are_summed_over_time(past):
    past.fault("stuck_slot", "ep1", 10, 40, began=4, cores=lambda minute: 8 if minute < 20 else 0)
    past.watch(0, 60)

    assert core_minutes(past) == 8 * (16 - HALF)
    assert core_minutes(past, since=5, until=15) == 80


def test_a_finding_that_flaps_is_one_incident_and_is_not_counted_twice(past):
    past.fault("stuck_slot", "ep1", 10, 20, began=5, cores=2, key="slot1")
    past.fault("stuck_slot", "ep1", 22, 30, began=5, cores=2, key="slot1")
    past.watch(0, 40)

    assert hosts(past) == [["ep1"]]
    assert core_minutes(past) == 2 * (25 - HALF)


def test_a_gap_in_watching_is_told_and_counts_only_for_a_fault_that_outlasts_it(past):
    past.phantoms("ep1", 2, 5, 50)
    past.phantoms("ep2", 4, 10, 30)
    past.watch(0, 20)
    past.watch(40, 60)

    found = period(past, until=60)
    costs = [60 * each.core_hours for each in found.incidents]
    assert costs == pytest.approx([2 * (45 - HALF), 4 * 10])
    assert found.not_watching_seconds == pytest.approx(20 * 60, abs=1)
    assert found.share == pytest.approx((89 + 40) / (100 * 60))
    assert period(past, until=90).not_watching_seconds == pytest.approx(50 * 60, abs=1)


def test_an_open_incident_counts_until_the_last_cycle(past):
    past.phantoms("ep1", 3, 10)
    past.watch(0, 30)

    assert period(past).as_json()["incidents"][0]["ended"] is None
    assert core_minutes(past) == 60


def test_notices_are_kept_apart(past):
    past.schedd_down(10, 20)
    for minute in range(8, 30):
        past.notice("bob", 5, minute, 40)
    past.watch(0, 60)

    assert [each.incident.checks for each in period(past).incidents] == [["unreachable_daemon"]]
    assert "bob: unmatchable_job, 110 jobs" in report(past).stdout


def whole_pool(past, opens, closes, *dark, cores=0, wasted=()):
    names = [f"{host}.example.org" for host in dark]
    facts = {"blame": Source("pool", "htcondor"), "severity": "critical", "cores": cores}
    facts |= {"loss": Loss(startds=[WastedStartd(name, 8) for name in names])}
    facts |= {"evidence": {"machines": [*names, *(f"{host}.example.org" for host in wasted)]}}
    past.fault("lost_capacity", None, opens, closes, began=opens - 3, **facts)


def test_the_sum_of_the_pool_joins_no_two_incidents_and_counts_no_core_twice(past):
    for host, began in ("ep1", 5), ("ep2", 20):
        whole = Loss(startds=[WastedStartd(f"{host}.example.org", 8)])
        facts = {"began": began - HALF, "loss": whole, "cores": lambda minute: 8 * (minute < 23)}
        past.fault("unreachable_daemon", host, began + 1, 40, **facts)
    past.phantoms("ep3", 2, 21, 40, began=20 - HALF)
    whole_pool(past, 23, 40, "ep1", "ep2", "unseen", cores=24, wasted=["ep3"])
    past.watch(0, 60)

    assert [
        (*each.incident.machines, round(60 * each.core_hours), *each.incident.checks)
        for each in period(past).incidents
    ] == [
        ("ep1.example.org", 8 * 35, "unreachable_daemon", "lost_capacity"),
        ("ep2.example.org", 8 * 20, "unreachable_daemon", "lost_capacity"),
        ("unseen.example.org", 8 * (20 - HALF), "lost_capacity"),
        ("ep3.example.org", 2 * 20, "phantom_job"),
    ]


def test_a_sum_of_wasted_slots_belongs_to_their_incidents(past):
    past.phantoms("ep1", 2, 5, 40)
    past.fault("stuck_slot", "ep2", 20, 40, cores=1)
    whole_pool(past, 21, 40, wasted=["ep1", "ep2"])
    past.watch(0, 60)

    found = period(past).as_json()["incidents"]
    assert [each["began"] for each in found] == [timestamp(at(5)), timestamp(at(20))]
    assert {each["severity"] for each in found} == {"critical"}


def test_a_repair_belongs_to_the_incident_that_was_open(past):
    for opens in 5, 40:
        finding = past.fault("idle_claim", "ep1", opens, opens + 10, cores=1, key="slot1")
    past.watch(0, 60)
    about = "root", finding.id, finding.check, "slot1", None, "vacate"
    done = (48, "failed"), (48.5, "failed"), (49.9, "cured")
    repairs.begin(
        past.path, [repairs.Repair(timestamp(at(m)), *about, how, None, "") for m, how in done]
    )

    earlier, later = report(past, "--json").json["incidents"]
    assert earlier["repairs"] == []
    assert [(r["outcome"], r["count"]) for r in later["repairs"]] == [("failed", 2), ("cured", 1)]
    assert "repair by root: vacate, 1 cured" in report(past).stdout


def test_the_terminal_gives_each_figure(past):
    past.phantoms("ep1", 3, -50, -40, began=-50.5)
    past.phantoms("ep1", 6, 10, 20, began=9.5, ignored="new disks\x1b[2J")
    past.fault("stuck_slot", "ep1", 45, 50, began=39.5, cores=3)
    past.watch(-60, 60)
    printed = report(past).stdout

    for expected in [
        "Core-hours lost  1.5 (1.5% of the pool)",
        "Change           up 200% (from 0.50 core-hours in 1 incident before)",
        "Time to notice   3 min (median; longest 6 min)",
        "Time to cure     7 min",
        "Not watching     0 s",
        "ep1.example.org: 2 incidents, 1.5 core-hours",
        "silenced: new disks\\x1b[2J",
    ]:
        assert expected in printed
    assert printed.index("dead jobs") < printed.index("stuck_slot")


def test_a_period_that_was_hardly_watched_is_no_improvement(past):
    past.phantoms("ep1", 6, -50, -10)
    past.phantoms("ep1", 6, 2, 8)
    past.watch(-60, 10)

    assert "Change           unknown (only 10 min of this period watched)" in report(past).stdout


def test_one_machine_gets_only_its_own_cores(past):
    past.phantoms("ep1", 2, 10, 20)
    past.phantoms("ep10", 4, 10, 20)
    past.fault("clock_skew", "ep10", 40, 50)
    past.watch(0, 60)

    (incident,) = report(past, "--machine", "EP1", "--json").json["incidents"]
    assert incident["core_hours"] == pytest.approx(2 * (10 - HALF) / 60)
    latest = recent_incidents(past.path, "ep10.example.org")
    assert [each.incident.checks for each in latest] == [["clock_skew"], ["phantom_job"]]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--machine", "ep9"], "knows no such machine"),
        (["--until", "soon"], "--until soon: cannot read"),
        (["--since", "1h", "--until", "2h"], "The period is empty"),
        (["--database", "/nonexistent/db"], "There is no database"),
    ],
)
def test_bad_input_is_named(past, args, said):
    past.watch(0, 1)
    result = report(past, *args)

    assert (result.exit_code, result.stdout) == (3, "")
    assert said in result.stderr


def test_retention_takes_incidents_too(past):
    past.phantoms("ep1", 2, 1, 3)
    past.watch(0, 5)
    with closing(Store(past.path)) as store:
        save(store, at(3 * 24 * 60), days=2)

    counts = [column(past.path, f"SELECT count(*) FROM {t}") for t in ("spans", "incidents")]
    assert counts == [[0], [0]]
    assert len(query(past.path, "SELECT id FROM watched")) == 1


@pytest.mark.parametrize("fixture", ["databases/format-0001.db", "upgrade-0001/reconciler.db"])
def test_the_findings_of_the_first_release_have_an_unknown_cost(tmp_path, fixture):
    shutil.copy(ROOT / "tests/fixtures" / fixture, path := tmp_path / "db")
    findings, original = query(path, "SELECT check_name, machine FROM findings"), path.read_bytes()
    args = "report", "--database", path, "--since", "2026-01-01"

    unmigrated = cli(*args, "--json").json
    assert path.read_bytes() == original
    Store(path).close()
    migrated = cli(*args, "--json").json

    incidents = migrated["incidents"]
    assert incidents == unmigrated["incidents"]
    assert sum(each["findings"] for each in incidents) == len(findings)
    assert {*each["checks"] for each in incidents} == {check for check, _ in findings}
    assert {*each["machines"] for each in incidents} == {name for _, name in findings if name}
    assert {migrated["core_hours_lost"], *(each["core_hours"] for each in incidents)} == {None}
    assert "Core-hours lost  unknown" in cli(*args).stdout
