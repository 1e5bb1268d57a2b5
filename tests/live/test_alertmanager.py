"""The direct route to a real Alertmanager, with the shipped routing example."""

import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.alerts.alerter import Alerter
from reconciler.model.alerts import AlertMemory
from tests.support import programs
from tests.support.alerting import cycle, finding, notice, report, settings_with
from tests.support.alertmanager import EXAMPLE, Alertmanager, example_routing
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

pytestmark = pytest.mark.no_pool

MILD = {"severity": "warning"}


@pytest.fixture
def pager():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def chat():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def alertmanager(tmp_path, pager, chat):
    with Alertmanager(tmp_path, example_routing(tmp_path, pager, chat)) as running:
        yield running


@pytest.fixture
def make_alerter(request, alertmanager):
    def make(members=(alertmanager,), severities=None, **options):
        members = [{"url": member.url, "severities": severities} for member in members]
        alerter = Alerter(settings_with(alertmanagers=members, **options), AlertMemory(), list)
        request.addfinalizer(alerter.stop)
        return alerter

    return make


def post(alerter, findings=()):
    cycle(alerter, findings)
    wait_for(lambda: not any(receiver.pending for receiver in alerter.receivers()), every=0.01)


def chat_lines(chat):
    return [line for m in chat.messages for line in m["attachments"][0]["text"].splitlines()]


def amtool(*args):
    command = [programs.find("amtool"), *args]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def test_amtool_accepts_the_example_and_routes_by_severity():
    assert "SUCCESS" in amtool("check-config", EXAMPLE)
    route = "config", "routes", "test", f"--config.file={EXAMPLE}"
    assert amtool(*route, "severity=critical") == "pager"
    assert amtool(*route, "severity=warning") == "chat"
    assert amtool(*route, "severity=notice") == "nobody"
    assert amtool(*route, "severity=notice", "owner=ann") == "owners,nobody"
    assert amtool(*route, "severity=warning", "owner=ann") == "owners,chat"


def test_it_gets_notices_only_if_it_asks_for_them(alertmanager, make_alerter):
    def owners():
        return {alert["labels"]["owner"] for alert in alertmanager.alerts()}

    findings = [notice("ann"), notice("bob", **MILD)]
    post(make_alerter(), findings)
    assert owners() == {"bob"}
    post(make_alerter(severities=["notice", "warning", "critical"]), findings)
    assert owners() == {"ann", "bob"}


def test_an_unreachable_daemon_mutes_only_its_own_warnings(alertmanager, make_alerter, pager, chat):
    # The symptom comes a cycle later, so that the test does not depend on a short group_wait.
    alerter, unreachable = make_alerter(), finding("ep1", check="unreachable_daemon", **MILD)
    post(alerter, [unreachable])
    wait_for(lambda: chat.messages)
    findings = [
        finding("ep1", check="ghost_ad", summary="a symptom", **MILD),
        finding("ep2", check="ghost_ad", summary="<!channel> & *more*", **MILD),
        finding("ep1", check="phantom_job"),
    ]
    post(alerter, [unreachable, *findings])

    pager.wait_for_alerts("firing", alertname="phantom_job", daemon="ep1")
    wait_for(lambda: "firing ep2: &lt;!channel&gt; &amp; *more*" in chat_lines(chat))
    assert "firing ep1: a symptom" not in chat_lines(chat)
    [muted] = [a for a in alertmanager.alerts() if a["status"]["state"] == "suppressed"]
    assert muted["annotations"]["reason"] == "a symptom"
    assert all("text" not in m["attachments"][0]["mrkdwn_in"] for m in chat.messages)
    assert {alert["labels"]["severity"] for alert in pager.alerts()} == {"critical"}


def test_two_reconcilers_page_once_though_one_resolves_first(alertmanager, make_alerter, pager):
    quick, slow = make_alerter(interval=1e-9), make_alerter(interval=2)
    post(quick, [finding(number=1)])
    pager.wait_for_alerts("firing")
    post(slow, [finding(number=1), finding(number=2)])
    assert len(alertmanager.alerts()) == 1

    post(slow)
    quiet_since = time.monotonic()
    wait_for(lambda: time.monotonic() - quiet_since > 3)  # Half of the slow one's three intervals.
    post(quick)
    post(quick)
    pager.wait_for_alerts("resolved")
    post(slow)
    assert not alertmanager.alerts()
    assert [alert["status"] for alert in pager.alerts()] == ["firing", "resolved"]


def test_every_member_gets_the_state_even_one_that_was_down(alertmanager, make_alerter, tmp_path):
    config = {"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}
    late = Alertmanager(tmp_path / "late", config)
    alerter = make_alerter([late, alertmanager])
    cycle(alerter, [finding("ep1")])
    memory = cycle(alerter, [finding("ep1"), finding("ep2")])
    wait_for(lambda: len(alertmanager.alerts()) == 2)
    down = alerter.receivers()[0]
    assert (memory.outbox, down.pending, down.dropped) == ((), 1, 0)

    with late:
        [alert] = wait_for(lambda: late.alerts(daemon="ep2"))
    settings = settings_with()
    lasts = datetime.fromisoformat(alert["endsAt"]) - datetime.fromisoformat(alert["updatedAt"])
    assert lasts.total_seconds() > settings.interval + settings.slowest_cycle


@pytest.mark.parametrize("hours", [-1, 1])
def test_our_clock_being_wrong_neither_ends_nor_prolongs_an_alert(
    alertmanager, make_alerter, monkeypatch, hours
):
    def post_with_wrong_clock(findings=()):
        alerter.record(report(findings, datetime.now(UTC) + timedelta(hours=hours)))
        alerter.release()
        wait_for(lambda: not alerter.receivers()[0].pending, every=0.01)

    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + hours * 3600)
    alerter = make_alerter(interval=1e-9)
    post_with_wrong_clock()
    post_with_wrong_clock([finding()])
    assert len(alertmanager.alerts()) == 1
    post_with_wrong_clock()
    post_with_wrong_clock()
    assert not alertmanager.alerts()


def test_our_webhook_body_has_the_shape_of_alertmanagers(make_alerter, pager):
    def shape(body):
        return {key: type(value) for key, value in body.items()}

    with Receiver() as direct:
        post(make_alerter(webhooks=[{"name": "pager", "url": direct.url}]), [finding()])
    pager.wait_for_alerts()
    [ours], [theirs] = direct.messages, pager.messages

    # Later releases of Alertmanager add fields.
    assert shape(ours).items() <= shape(theirs).items()
    assert theirs.keys() - ours.keys() <= {"notification_reason"}
    assert shape(ours["alerts"][0]) == shape(theirs["alerts"][0])
    for key in ours.keys() - {"alerts", "externalURL", "groupKey"}:
        assert ours[key] == theirs[key]
    for key in ours["alerts"][0].keys() - {"fingerprint", "startsAt"}:
        assert ours["alerts"][0][key] == theirs["alerts"][0][key]
