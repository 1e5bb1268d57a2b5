"""Who hears of one owner's jobs."""

import pytest

from reconciler.alerts import plain_text
from tests.support.alerting import finding, notice
from tests.support.product import cli
from tests.unit.alerts.test_grouping import HOOK, Timeline


def heard(timeline, *findings):
    return [
        (alert["status"], alert["labels"]["severity"], alert["labels"].get("owner"))
        for body in timeline.bodies(findings)
        for alert in body["alerts"]
    ]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, {None, "eve"}),
        ({"severities": "notice"}, {"ann", "bob"}),
        ({"owners": "*"}, {"ann", "bob", "eve"}),
        ({"owners": ["ann", "e*"]}, {"ann", "eve"}),
        ({"owners": ["ann", "eve"], "severities": "notice"}, {"ann"}),
        ({"owners": "ann", "checks": "stuck_job"}, set()),
    ],
)
def test_a_receiver_hears_of_notices_only_if_it_asks(filters, expected):
    machines_fault = finding(evidence={"owner": "ann"})
    findings = notice("ann"), notice("bob"), notice("eve", severity="warning"), machines_fault
    assert {owner for *_, owner in heard(Timeline([HOOK | filters]), *findings)} == expected


def test_an_owners_findings_are_one_alert_and_a_site_rules_notice_names_its_owner_too():
    findings = notice("ann", number=1), notice("ann", number=2), notice("bob", owned=False)
    [body] = Timeline([HOOK | {"owners": "*"}]).bodies(findings)
    counts = {a["labels"]["owner"]: a["annotations"]["count"] for a in body["alerts"]}
    assert counts == {"ann": "2", "bob": "1"}


def test_a_warning_replaces_a_notice_at_once_and_the_reverse_waits():
    timeline, spread = Timeline([HOOK | {"owners": "ann"}]), notice("ann", severity="warning")
    assert heard(timeline, notice("ann")) == [("firing", "notice", "ann")]
    assert heard(timeline, spread) == [("firing", "warning", "ann"), ("resolved", "notice", "ann")]
    assert timeline.silent(3, notice("ann"))
    assert heard(timeline, notice("ann")) == [
        ("firing", "notice", "ann"),
        ("resolved", "warning", "ann"),
    ]


def test_an_unheard_notice_brings_no_repeat_forward():
    timeline, both = Timeline(repeat=300), (notice("ann"), notice("bob", severity="warning"))
    assert timeline.silent(4, notice("ann"))
    assert heard(timeline, *both) == [("firing", "warning", "bob")]
    assert timeline.silent(4, *both)


def test_a_chat_names_each_owner():
    [body] = Timeline([HOOK | {"owners": "*"}]).bodies([notice("ann"), notice("<b>")])
    [note] = plain_text.notes(body, 2000)
    assert note.title == "NOTICE: held_job in campus"
    assert "NOTICE ap1 (owner ann): " in note.text
    assert "<b>" not in note.text


def test_a_test_alert_can_be_an_owners_notice(receiver):
    result = cli("test-alert", "--webhook", receiver.url, "--severity", "notice", "--owner", "ann")
    assert result.exit_code == 0
    assert receiver.alerts()[0]["labels"].items() >= {("severity", "notice"), ("owner", "ann")}
