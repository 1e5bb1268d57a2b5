"""The three costliest incidents at once, with default settings. It mostly waits."""

import time

import pytest

from tests.support.product import findings_of
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

RACK = ["rack1", "rack2", "rack3"]


@pytest.mark.timeout(900)
def test_a_dark_rack_and_a_black_hole_page_once_each_and_a_mass_hold_reaches_its_owner(make_pool):
    pool = make_pool(startds=6, slots=1)
    pool.add_black_hole("hole", slots=2)
    for host in RACK:
        pool.add_startd(host, 8, partitionable=True)
    on_the_rack = [pool.run_job(on=host, request_cpus=8) for host in RACK]
    user = pool.job(on_the_rack[0])["Owner"]
    with Receiver() as pager, Receiver() as owner:
        receivers = f"""
            [[alerts.webhooks]]
            url = "{pager.url}"
            severities = ["critical"]
            [[alerts.webhooks]]
            url = "{owner.url}"
            owners = ["{user}"]
        """
        run = pool.run_daemon(receivers, interval=60, settle=15)

        sound = 'TARGET.Machine != "hole.pool.test"'
        held = pool.submit(18, arguments=0, on_exit_hold=True, requirements=sound)
        wait_for(lambda: pool.jobs("JobStatus == 5").keys() == held, timeout=180)
        wait_for(lambda: len(pool.ads("startd", 'State == "Unclaimed" && Cpus > 0')) == 8)
        pool.feed_black_hole("hole")
        eating_since = time.monotonic()
        for host in RACK:
            pool.freeze_machine(host)
        dark_since = time.monotonic()

        run.wait_for(lambda: pager.alerts(alertname="lost_capacity"), timeout=360, every=1)
        run.wait_for(lambda: run.metric("alerts_pending") == 0)

    told = sorted((each["labels"]["alertname"], each["status"]) for each in pager.alerts())
    assert told == [("black_hole", "firing"), ("lost_capacity", "firing")]
    arrived = {each.json["groupLabels"]["alertname"]: each.time for each in pager.requests}
    assert arrived["black_hole"] - eating_since <= 180
    assert arrived["lost_capacity"] - dark_since <= 300

    [capacity] = findings_of(run, "lost_capacity")
    assert capacity["evidence"]["causes"]["dark"] == {
        "cores": 24,
        "machines": [f"{host}.pool.test" for host in RACK],
    }
    assert capacity["evidence"]["causes"]["black_hole"]["cores"] == 2
    assert run.metric("lost_cores") == capacity["evidence"]["lost_cores"] == 26

    [hold] = owner.alerts()
    expected = {"alertname": "held_job", "severity": "notice", "owner": user}
    assert hold["labels"].items() >= expected.items()
    assert [each["evidence"]["jobs"] for each in findings_of(run, "held_job")] == [18]
