from contextlib import closing
from datetime import timedelta

import pytest

from reconciler.cycle.daemons import remember
from reconciler.model.memory import Memory
from reconciler.model.snapshot import Snapshot
from reconciler.model.source import Source, State
from reconciler.model.views import CollectorView, StartdView
from reconciler.store.writer import Store
from tests.support.databases import column
from tests.support.saving import COLLECTOR, NOON, job, save, slot_of, standing

DAY = 86_400


@pytest.mark.parametrize("findings_a_day", [30])
def test_retention_bounds_the_file_and_spares_an_open_finding(tmp_path, findings_a_day):
    path = tmp_path / "db"
    everlasting, yesterdays, sizes = standing(0, key="everlasting"), [], []
    with closing(Store(path)) as store:
        for day in range(365):
            now = NOON + timedelta(days=day)
            todays = [standing(day * findings_a_day + n, now) for n in range(findings_a_day)]
            save(store, now, open_=[everlasting, *todays], resolved=yesterdays)
            yesterdays = todays
            sizes += column(path, "PRAGMA page_count")

    assert sizes[100] > 2 * sizes[30]
    assert max(sizes) < 1.15 * sizes[100]
    closed = "SELECT count(*) FROM findings WHERE resolved IS NOT NULL"
    assert column(path, closed) == [91 * findings_a_day]
    oldest = "SELECT since FROM findings WHERE key = 'everlasting' AND resolved IS NULL"
    assert column(path, oldest) == ["2027-01-04T12:00:00Z"]


def test_machines_that_come_and_go_are_forgotten(tmp_path):
    memory = Memory()
    with closing(Store(tmp_path / "db")) as store:
        for day in range(30):
            name, slots = f"ep{day}.example.org", [slot_of(job(day * 100))]
            startds = {
                source.name: StartdView(source=source, state=State.FAILED, address="<192.0.2.1:1>")
                for source in memory.daemons
                if source.kind == "startd"
            }
            startds[name] = StartdView(
                source=Source("startd", name), state=State.OK, address="<192.0.2.1:1>", slots=slots
            )
            collector = CollectorView(source=COLLECTOR, state=State.OK, slots={name: slots})
            pool = Snapshot(
                collectors={"cm1": collector}, startds=startds, memory=memory, now=day * DAY
            )
            memory = save(store, pool=pool, daemons=remember(pool, forget_after=DAY))

    remembered = column(store.path, "SELECT name FROM daemons WHERE kind = 'startd'")
    assert sorted(remembered) == ["ep28.example.org", "ep29.example.org"]
    assert len(column(store.path, "SELECT slot FROM startd_slots")) <= 3
    assert len(column(store.path, "SELECT name FROM readings")) <= 4
