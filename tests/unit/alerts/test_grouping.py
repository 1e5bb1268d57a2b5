"""Timelines of what one webhook is told, a cycle a minute."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from reconciler.alerts import grouping, messages, own_faults, wording
from reconciler.model.alerts import AlertState
from tests.support.alerting import finding, report, settings_with

HOOK = {"name": "hook", "url": "http://127.0.0.1/"}


class Timeline:
    def __init__(self, webhooks=(HOOK,), **alerts):
        self.settings = settings_with(webhooks=webhooks, **alerts)
        self.alerts, self.clock, self.today = {}, 0, datetime(2027, 1, 1, tzinfo=UTC)

    def bodies(self, findings=()):
        self.clock += 60
        self.today += timedelta(seconds=60)
        now = report(findings, self.today)
        alerts = grouping.advance(self.alerts, now, self.settings, self.clock)
        room = dict.fromkeys(self.settings.alerts.message_receivers(), 5000)
        alerts, sent, _ = messages.announce(alerts, self.settings, self.clock, self.today, room)
        # As if it were restarted after every cycle.
        self.alerts = msgspec.json.decode(msgspec.json.encode(alerts), type=dict[str, AlertState])
        return [json.loads(message.body) for message in sent]

    def cycle(self, *findings):
        return [
            " ".join(
                [body["receiver"], a["status"], a["labels"]["severity"], a["labels"]["daemon"]]
            )
            for body in self.bodies(findings)
            for a in body["alerts"]
        ]

    def silent(self, cycles, *findings):
        return [self.cycle(*findings) for _ in range(cycles)] == [[]] * cycles


def test_128_phantoms_on_one_machine_are_one_alert():
    [body] = Timeline().bodies([finding("ep1", n, remedy=f"mend {n}") for n in range(128)])

    [alert] = body["alerts"]
    assert alert["labels"] == {
        "alertname": "phantom_job",
        "pool": "campus",
        "severity": "critical",
        "daemon": "ep1",
    }
    remedy, where_the_rest_is = alert["annotations"].pop("remedy").split("\n")
    assert (remedy, where_the_rest_is[0]) == ("mend 0", "#")
    assert alert["annotations"] == {
        "summary": "ap1#0.0#1 is lost (and 127 more)",
        "count": "128",
        "subjects": "ap1#0.0#1, ap1#1.0#1, ap1#2.0#1, ap1#3.0#1, ap1#4.0#1",
        "reason": "ap1#0.0#1 is lost",
        "silence": "htcondor-reconciler silence ep1 --check phantom_job --for 2h "
        "--reason 'looking into it'",
        "runbook_url": "http://127.0.0.1:19618/checks/phantom_job",
    }


def test_it_resolves_three_intervals_after_its_last_finding_and_is_then_forgotten():
    timeline = Timeline()
    assert timeline.cycle(finding(number=1)) == ["hook firing critical ep1"]
    assert timeline.silent(1, finding(number=1), finding(number=2))
    assert timeline.silent(5, finding(number=2))
    assert timeline.silent(3)
    assert timeline.cycle() == ["hook resolved critical ep1"]
    assert timeline.silent(4)
    assert timeline.alerts
    assert timeline.silent(1)
    assert not timeline.alerts


def test_a_finding_that_comes_and_goes_is_announced_once():
    timeline = Timeline()
    timeline.cycle(finding())
    for _ in range(10):
        assert timeline.silent(3)
        assert timeline.silent(1, finding())


def test_a_fault_that_returns_after_resolving_fires_afresh():
    timeline = Timeline()
    [first] = timeline.bodies([finding()])
    assert not timeline.silent(4)
    [again] = timeline.bodies([finding()])

    assert again["status"] == "firing"
    assert again["alerts"][0]["fingerprint"] == first["alerts"][0]["fingerprint"]
    assert again["alerts"][0]["startsAt"] > first["alerts"][0]["startsAt"]


def test_a_checks_alerts_repeat_together_with_their_present_count():
    timeline = Timeline(repeat=600)
    findings = []
    for number in range(10):
        findings.append(finding(f"ep{number}"))
        assert timeline.cycle(*findings) == [f"hook firing critical ep{number}"]

    findings.append(finding("ep0", 1))
    [body] = timeline.bodies(findings)
    assert [alert["annotations"]["count"] for alert in body["alerts"]] == ["2"] + ["1"] * 9
    assert timeline.silent(9, *findings)
    assert len(timeline.cycle(*findings)) == 10


def test_an_alert_whose_findings_are_gone_is_not_repeated():
    timeline = Timeline(repeat=60)
    timeline.cycle(finding())
    assert timeline.silent(3)


def test_an_ignored_finding_neither_alerts_nor_counts():
    timeline, ignored = Timeline(), finding(number=1, ignored="known")
    assert timeline.silent(2, ignored)
    [body] = timeline.bodies([ignored, finding(number=2, severity="warning")])
    assert body["commonAnnotations"]["count"] == "1"
    assert timeline.silent(3, ignored)
    assert timeline.cycle(ignored) == ["hook resolved warning ep1"]


def test_a_rise_in_severity_is_told_at_once_and_a_fall_after_three_intervals():
    timeline, mild, grave = Timeline(), finding(severity="warning"), finding(number=1)
    assert timeline.cycle(mild) == ["hook firing warning ep1"]
    assert timeline.cycle(mild, grave) == ["hook firing critical ep1", "hook resolved warning ep1"]
    assert timeline.silent(3, mild)
    assert timeline.silent(1, mild, grave)
    assert timeline.silent(3, mild)

    [body] = timeline.bodies([mild])
    fired, ended = body["alerts"]
    assert (body["status"], fired["labels"]["severity"]) == ("firing", "warning")
    assert (ended["status"], ended["labels"]["severity"]) == ("resolved", "critical")
    assert ended["annotations"]["superseded"] == "It goes on as a warning alert."


def test_a_schedd_and_a_startd_of_one_name_are_one_alert_of_the_worse_severity():
    both = finding("host", 1, kind="startd", severity="warning"), finding("host", 2, kind="schedd")
    [body] = Timeline().bodies(both)
    [alert] = body["alerts"]
    assert (alert["labels"]["severity"], alert["annotations"]["count"]) == ("critical", "2")


def test_a_renamed_pool_ends_the_alerts_of_the_old_name():
    timeline = Timeline()
    timeline.cycle(finding())
    timeline.settings = settings_with(pool="renamed", webhooks=[HOOK])
    told = {
        (body["groupLabels"]["pool"], alert["labels"]["pool"], alert["status"])
        for body in timeline.bodies([finding()])
        for alert in body["alerts"]
    }
    assert told == {("campus", "campus", "resolved"), ("renamed", "renamed", "firing")}


def test_every_start_repeat_and_end_of_a_dark_pool_arrives():
    findings = [finding(f"ep{m:03}", n) for m in range(490) for n in range(10)]
    timeline = Timeline(repeat=120)

    def named(bodies, status):
        assert [len(body["alerts"]) for body in bodies] == [20] * 24 + [10]
        assert {(body["status"], body["truncatedAlerts"]) for body in bodies} == {(status, 0)}
        return [alert["labels"]["daemon"] for body in bodies for alert in body["alerts"]]

    machines = [f"ep{m:03}" for m in range(490)]
    assert named(timeline.bodies(findings), "firing") == machines
    assert timeline.silent(1, *findings)
    assert named(timeline.bodies(findings), "firing") == machines
    assert timeline.silent(3)
    assert named(timeline.bodies(), "resolved") == machines


def test_what_is_critical_goes_first():
    timeline = Timeline([HOOK | {"max_alerts": 1}])
    told = timeline.cycle(finding("a", severity="warning"), finding("z"))
    assert told == ["hook firing critical z", "hook firing warning a"]


def test_what_is_new_goes_before_repeats():
    timeline = Timeline([HOOK | {"max_alerts": 1}], repeat=60)
    timeline.cycle(finding("a"))
    told = timeline.cycle(finding("a"), finding("z"))
    assert told == ["hook firing critical z", "hook firing critical a"]


def test_an_alert_about_the_reconciler_outlasts_cycles_and_is_forgotten_after_its_end():
    timeline = Timeline()

    def faults(*present):
        state = timeline.settings, timeline.clock, timeline.today
        timeline.alerts = grouping.advance_own(timeline.alerts, present, *state, may_end=True)

    faults(own_faults.Fault(own_faults.STORE_FAILING, "host", "warning", "full", "Mend it.", 0))
    assert timeline.cycle() == ["hook firing warning host"]
    assert timeline.silent(5)
    faults()
    assert timeline.silent(3)
    faults()
    assert timeline.cycle() == ["hook resolved warning host"]
    assert timeline.silent(5)
    assert not timeline.alerts


def test_a_receiver_hears_the_start_and_end_of_only_what_passes_its_filter():
    timeline = Timeline(
        [
            HOOK | {"name": "pager", "severities": ["critical"]},
            HOOK | {"name": "clocks", "checks": "clock_skew"},
        ]
    )
    mild = {"severity": "warning"}
    findings = finding("a"), finding("b", **mild), finding("c", check="clock_skew", **mild)
    assert timeline.cycle(*findings) == ["pager firing critical a", "clocks firing warning c"]
    assert timeline.silent(3)
    assert timeline.cycle() == ["pager resolved critical a", "clocks resolved warning c"]


def test_a_new_receiver_hears_of_what_is_firing_and_the_others_hear_nothing():
    timeline = Timeline()
    timeline.cycle(finding("a"), finding("b"))
    assert timeline.silent(1, finding("a"))
    timeline.settings = settings_with(webhooks=[HOOK | {"name": "new"}, HOOK])
    assert timeline.cycle(finding("a")) == ["new firing critical a"]
    assert timeline.silent(1, finding("a"))
    assert timeline.cycle(finding("a")) == ["hook resolved critical b"]


def test_a_narrowed_filter_still_hears_the_end_of_what_it_was_told():
    timeline = Timeline(repeat=60)
    timeline.cycle(finding(severity="warning"))
    timeline.settings = settings_with(repeat=60, webhooks=[HOOK | {"severities": "critical"}])
    assert timeline.silent(2, finding(severity="warning"))
    assert timeline.silent(3)
    assert timeline.cycle() == ["hook resolved warning ep1"]


@pytest.mark.parametrize("hours", [-5, 5])
def test_a_step_of_the_wall_clock_changes_nothing(hours):
    timeline = Timeline()
    timeline.cycle(finding())
    timeline.today += timedelta(hours=hours)
    assert timeline.silent(1, finding())
    assert timeline.silent(3)
    [body] = timeline.bodies()
    assert body["alerts"][0]["startsAt"] <= body["alerts"][0]["endsAt"]


def test_huge_and_hostile_text_is_bounded_and_printable():
    text = '\x1b[2J"\n\udcff' + "x" * 1_000_000
    [body] = Timeline().bodies([finding(text, subject=text, summary=text, remedy=f"kill {text}")])

    [alert] = body["alerts"]
    assert len(json.dumps(body)) < 10_000
    assert len(alert["labels"]["daemon"]) == wording.MAX_NAME
    assert all(v.isprintable() for v in [*alert["labels"].values(), *alert["annotations"].values()])
    assert "kill" not in alert["annotations"]["remedy"]
