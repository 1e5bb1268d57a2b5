"""A summary's ages are those of the moment at which it is shown."""

import random
import re
from contextlib import closing
from datetime import timedelta

from reconciler.alerts import grouping
from reconciler.config import Settings
from reconciler.cycle import cycle
from reconciler.model import ages
from reconciler.model.memory import Memory
from reconciler.store.history import History
from reconciler.store.writer import Store
from tests.support import reports
from tests.support.model_pool import COLLECTOR, ModelPool, ModelReader
from tests.support.saving import NOON, save, standing

SUMMARY = f"It restarted {ages.growing(39)} ago; {ages.shrinking(600)} are left of 40 min."
AFTER_4_MINUTES = "It restarted 5 min ago; 6 min are left of 40 min."
MINUTE = timedelta(minutes=1)


def worded(read):
    sentence = ages.Sentence.of(SUMMARY, read)
    return {"sentence": sentence, "summary": sentence.after(0)}


def test_no_time_runs_backwards():
    sentence = ages.Sentence.of(SUMMARY + "\x1b", NOON)

    assert sentence.after(-50) == r"It restarted 39 s ago; 10 min are left of 40 min.\x1b"
    assert sentence.after(3600) == r"It restarted 61 min ago; 0 s are left of 40 min.\x1b"


def test_an_alert_has_the_ages_of_each_cycle():
    finding, alerts = reports.finding(**worded(NOON)), {}
    for minutes in 0, 4:
        report = reports.report([finding], finished=NOON + minutes * MINUTE)
        alerts = grouping.advance(alerts, report, Settings(), 60 * minutes)

    assert [each.annotations["summary"] for each in alerts.values()] == [AFTER_4_MINUTES]


def test_the_ages_outlast_a_restart_and_reach_the_history(tmp_path):
    phantom = standing(1, **worded(NOON))
    with closing(Store(tmp_path / "db")) as store:
        for minutes in 0, 4:
            save(store, NOON + minutes * MINUTE, open_=[phantom])
        [loaded] = store.load()[0].findings.values()

    assert loaded.finding.summary_at(NOON + 4 * MINUTE) == AFTER_4_MINUTES
    with closing(History(tmp_path / "db")) as history:
        assert [each["summary"] for each in history.entries(None, ())] == [AFTER_4_MINUTES]


def test_a_closed_finding_keeps_the_ages_of_the_last_cycle_that_had_it():
    pool, memory = ModelPool(random.Random(0)), Memory()
    for is_down in False, True, True, True, True, True, False:
        pool.silent = {COLLECTOR} if is_down else set()
        report, memory, _ = cycle(ModelReader(pool, Settings(collectors=(COLLECTOR,))), memory)
        pool.let_pass(45)

    [closed] = [each.finding for each in report.closed if each.finding.blame.name == COLLECTOR]
    assert re.search("has not answered for [34] min", closed.summary)
