"""Whole cycles with default settings, over a model pool of which two machines in four go."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec import structs

from reconciler.alerts import grouping
from reconciler.checks import lost_capacity
from reconciler.config import Settings
from reconciler.cycle import cycle, silencing
from reconciler.model.finding import Cost, Loss, WastedSlot
from reconciler.model.memory import Forgotten, Memory
from reconciler.model.silence import Silence
from reconciler.model.source import Failure, Source, Unreadable
from reconciler.sources.plan import startds
from tests.support import reports
from tests.support.model_pool import COLLECTOR, FIREWALLED, ModelPool, ModelReader
from tests.support.saving import standing
from tests.support.snapshots import collector, slot, snapshot

RACK = ["ep1.test", "ep2.test"]


class Watched:
    """A model pool under `run`. Its machines are idle, and report only every 300 s."""

    def __init__(self, seed=0, **settings):
        self.pool, self.memory = ModelPool(random.Random(seed)), Memory()
        self.settings = Settings(collectors=(COLLECTOR,), **settings)
        for startd in self.pool.startds.values():
            for name, life in startd.lives.items():
                life.close()
                startd.change(name, "Unclaimed", "Idle")
        self.pool.let_pass(10)
        self.run(60 + self.pool.random.randrange(300))

    def run(self, seconds):
        """Returns the check's severity after each cycle, by the seconds since this call."""
        start, seen = self.pool.now, {}
        while self.pool.now < start + seconds:
            began = self.pool.now
            self.report, self.memory, _ = cycle(ModelReader(self.pool, self.settings), self.memory)
            assert [run.error for run in self.report.checks if run.error] == []
            seen[self.pool.now - start] = self.finding and self.finding.severity
            self.pool.let_pass(max(0, began + self.settings.interval - self.pool.now))
        return seen

    @property
    def finding(self):
        return next((f for f in self.report.findings if f.check == "lost_capacity"), None)

    @property
    def lost_cores(self):
        return sum(each.cores for each in self.report.findings if not each.ignored)

    def cores_of(self, *machines):
        return sum(len(self.pool.startds[each].slots) for each in machines)

    def silence(self, *machines, hung=False):
        self.pool.takes_connections = lambda target: hung and target.source.name in machines
        self.pool.silent |= {*machines}
        for each in machines:
            self.pool.startds[each].muted = True

    def drop_ads(self, *machines):
        copies = self.pool.copies.items()
        self.pool.copies = {name: ad for name, ad in copies if not name.endswith(machines)}

    def fail_with(self, failure, *machines):
        ask = self.pool.ask

        def failing(target, *rest):
            if target.source.name in machines:
                raise Unreadable(failure)
            return ask(target, *rest)

        self.pool.ask = failing


def first_page(seen):
    paged = [when for when, severity in seen.items() if severity == "critical"]
    assert paged == [when for when in seen if when >= paged[0]], "It stopped paging"
    return paged[0]


@pytest.mark.parametrize("how", ["hung", "refused", "unpowered"])
def test_a_dark_rack_pages_and_goes_on_after_its_ads_lapse(how):
    for seed in range(3):
        watched = Watched(seed)
        watched.silence(*RACK, hung=how == "hung")
        if how == "refused":
            watched.fail_with(Failure.REFUSED, *RACK)

        # Without power, an idle machine is told from a firewall only once its ad is overdue.
        assert 180 <= first_page(watched.run(600)) <= (410 if how == "unpowered" else 240)
        opened = watched.finding
        watched.drop_ads(*RACK)

        assert set(watched.run(1500).values()) == {"critical"}
        assert watched.finding.since == opened.since
        assert watched.finding.evidence["machines"] == RACK
        assert watched.lost_cores == watched.cores_of(*RACK)
        assert watched.report.pool_cores == watched.cores_of(*watched.pool.startds)


def test_a_rack_is_seen_whole_at_once_where_startds_are_asked_in_turns(monkeypatch):
    watched = Watched()
    monkeypatch.setattr(startds, "whose_turn", lambda *_: RACK)
    watched.silence(*RACK, "ep3.test", hung=True)
    watched.run(1)

    assert watched.finding.evidence["machines"] == [*RACK, "ep3.test"]


@pytest.mark.parametrize(
    "failure", [Failure.TIMED_OUT, Failure.NO_ROUTE, Failure.DENIED, Failure.DENIED_OR_GONE]
)
def test_a_new_firewall_is_no_dark_rack_even_when_the_machines_then_shut_down(failure):
    for seed in range(3):
        watched = Watched(seed)
        watched.fail_with(failure, *RACK)
        assert set(watched.run(1000).values()) == {None}
        assert watched.lost_cores == 0

        watched.silence(*RACK)
        watched.drop_ads(*RACK)
        assert set(watched.run(600).values()) == {None}


def test_a_firewall_that_refuses_us_every_startd_is_no_dark_pool():
    for seed in range(3):
        watched = Watched(seed)
        watched.fail_with(Failure.REFUSED, *watched.pool.startds)
        assert set(watched.run(900).values()) == {None}


def test_a_machine_that_cannot_be_asked_is_dark_once_it_stops_reporting():
    watched = Watched()
    watched.silence(FIREWALLED)
    assert set(watched.run(540).values()) == {None}
    watched.run(600)
    watched.drop_ads(FIREWALLED)

    assert set(watched.run(600).values()) == {"warning"}
    assert watched.lost_cores == watched.cores_of(FIREWALLED)


def test_one_dark_machine_is_counted_by_its_own_finding_and_pages_nobody():
    watched = Watched()
    watched.silence("ep1.test", hung=True)

    assert set(watched.run(600).values()) == {None}
    assert watched.lost_cores == watched.cores_of("ep1.test")


def test_machines_that_fail_only_the_second_look_are_not_dark():
    watched = Watched()
    for startd in map(watched.pool.startds.get, RACK):
        # A stale ad is a reason for a second look.
        startd.muted = True
        startd.change(max(startd.slots), "Owner", "Idle")
    watched.pool.let_pass(100)
    let_pass = watched.pool.let_pass

    def settle(seconds):
        if seconds == watched.settings.settle:
            watched.silence(*RACK, hung=True)
        let_pass(seconds)

    watched.pool.let_pass = settle
    seen = watched.run(1)

    assert watched.report.coverage.failed >= len(RACK)
    assert set(seen.values()) == {None}


def shut_down(watched):
    watched.drop_ads(*RACK)


def drained(watched):
    for startd in map(watched.pool.startds.get, RACK):
        for name in list(startd.slots):
            startd.change(name, "Drained", "Idle")
    watched.run(120)


def pilots(watched):
    for startd in map(watched.pool.startds.get, RACK):
        for name, ad in startd.slots.items():
            ad["GLIDEIN_Site"] = "Elsewhere"
            startd.send(name)
    watched.run(120)


@pytest.mark.parametrize(
    ("before", "settings"),
    [
        (shut_down, {}),
        (drained, {}),
        (pilots, {}),
        (None, {"elastic": True}),
        (None, {"ignore": [{"machine": "ep[12]", "reason": "Recabling"}]}),
        (None, {"ignore": [{"check": "unreachable_daemon", "reason": "Recabling"}]}),
    ],
)
def test_machines_that_were_meant_to_go_are_not_lost(before, settings):
    watched = Watched(**settings)
    if before:
        before(watched)
    watched.silence(*RACK)
    seen = watched.run(1200)
    watched.drop_ads(*RACK)

    assert {*seen.values(), *watched.run(300).values()} == {None}
    assert watched.lost_cores == 0


@pytest.mark.parametrize("check", [None, "unreachable_daemon"])
def test_silencing_a_dark_rack_ends_its_page_as_silenced_until_the_silence_ends(check):
    watched = Watched()
    watched.silence(*RACK, hung=True)
    first_page(watched.run(400))
    alerts = grouping.advance({}, watched.report, watched.settings, 0)
    silence = Silence(names=("ep[12]",), check=check, reason="Recabling", until=None)
    watched.memory = structs.replace(watched.memory, silences=(silence,))

    assert {*watched.run(1).values()} == {None}
    ended = grouping.advance(alerts, watched.report, watched.settings, 60).values()
    [page] = [each for each in ended if each.labels["alertname"] == "lost_capacity"]
    assert not page.firing
    assert page.annotations["silenced"].endswith("Recabling")
    watched.memory = structs.replace(watched.memory, silences=())
    assert {*watched.run(1).values()} == {"critical"}


@pytest.mark.parametrize("scope", [{}, {"expected_machines": "ep[1-4]"}])
def test_forgotten_machines_are_not_lost_while_their_ads_linger_or_afterwards(scope):
    watched = Watched(scope=scope)
    watched.silence(*RACK, hung=True)
    first_page(watched.run(400))
    forgotten = {Source("startd", name): Forgotten("", age=0) for name in RACK}
    watched.memory = structs.replace(watched.memory, forgotten=forgotten)
    seen = watched.run(400)
    assert watched.report.findings == ()
    watched.drop_ads(*RACK)

    assert {*seen.values(), *watched.run(600).values()} == {None}
    assert watched.report.verdict == "clean"
    assert forgotten.keys().isdisjoint(watched.memory.daemons)


@pytest.mark.parametrize("elastic", [False, True])
def test_expected_machines_are_missed_however_they_went_and_are_never_forgotten(elastic):
    expected = {"expected_machines": "EP[1-4]"}
    watched = Watched(scope=expected, elastic=elastic, forget_after=600)
    watched.silence(*RACK)
    watched.drop_ads(*RACK)

    assert 120 <= first_page(watched.run(1500)) <= 240
    assert watched.finding.evidence["causes"] == {
        "missing": {"cores": watched.cores_of(*RACK), "machines": RACK}
    }

    watched.pool.silent.add(COLLECTOR)
    assert set(watched.run(300).values()) == {"critical"}


def test_a_collector_that_is_down_darkens_no_machine():
    watched = Watched(scope={"expected_machines": "ep[1-4].test"})
    watched.pool.silent |= {COLLECTOR, *watched.pool.startds}

    assert set(watched.run(1200).values()) == {None}


def severity(*wasted, age=200, **changes):
    """What comes of findings that waste these many cores on machines with 100 in all."""
    today = datetime.now(UTC)
    pool = snapshot(collector(*(slot(f"slot1@ep{n}", cpus=10) for n in range(10))))
    finding = reports.finding(0, "ep0", began=today - timedelta(seconds=age), **changes)
    costs = [Cost(finding, f"ep{n}", cores) for n, cores in enumerate(wasted)]
    return [each.severity for each in lost_capacity.sum_up(pool, 180, costs, today)]


def test_waste_pages_from_a_tenth_of_the_pool_on_more_than_one_machine_once_it_has_lasted():
    assert severity(5, 5) == ["critical"]
    assert severity(5, 4) == severity(10) == severity(5, 5, age=100) == []
    assert severity(5, 5, confidence="probable") == severity(5, 5, ignored="Known") == []


def test_waste_that_somebody_may_have_chosen_pages_nobody():
    assert severity(9, 9, loss=Loss(may_be_meant=True)) == ["warning"]


@pytest.mark.parametrize(("ignored_before", "why"), [(None, "New disks"), ("New disks", None)])
def test_it_is_not_called_mended_when_the_findings_of_its_slots_are_silenced(ignored_before, why):
    def closed_machine(ignored):
        loss = Loss([WastedSlot("slot1@ep1", "", 8)])
        each = standing(0, check="closed_machine", machine="ep1", loss=loss, ignored=ignored)
        return {(each.finding.check, each.finding.key): each}

    total = reports.finding(check="lost_capacity", evidence={"machines": ["ep1", "ep2"]})
    before = Memory(findings=closed_machine(ignored_before))

    assert silencing.of_parts(total, closed_machine("New disks"), (), before) == why


def test_expected_machines_are_no_pilots_whatever_they_advertise():
    watched = Watched(scope={"expected_machines": RACK})
    pilots(watched)
    watched.silence(*RACK, hung=True)

    assert first_page(watched.run(300)) <= 240
