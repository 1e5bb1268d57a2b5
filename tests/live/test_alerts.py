"""From a real fault, through `run`, to every kind of receiver."""

import collections
import re
import signal

import pytest
import standardwebhooks

from tests.support import ghosts
from tests.support.alerting import SECRET
from tests.support.alertmanager import Alertmanager, everything_to
from tests.support.databases import column
from tests.support.product import subjects
from tests.support.receiver import Receiver


@pytest.fixture
def make_receiver(request):
    def make(**options):
        receiver = Receiver(path="/HIDDEN", **options)
        request.addfinalizer(receiver.stop)
        return receiver

    return make


def test_direct_routes_outlast_a_receiver_that_is_down_and_a_kill(pool, make_receiver, tmp_path):
    hook, chat = make_receiver(up=False), make_receiver(up=False)
    always_up, behind_alertmanager = make_receiver(), make_receiver()
    alertmanager = Alertmanager(tmp_path, everything_to(behind_alertmanager))
    (tmp_path / "secret").write_text(f"{SECRET}\n")
    config = f"""
        pool = "campus"
        [checks.phantom_job]
        severity = "critical"
        [[alerts.webhooks]]
        name = "hook"
        url = "{hook.url}"
        token = "HIDDEN-token"
        secret_file = "{tmp_path}/secret"
        checks = ["phantom_job"]
        [[alerts.webhooks]]
        name = "always-up"
        url = "{always_up.url}"
        [[alerts.apprise]]
        name = "chat"
        url = "{chat.url.replace("http://", "json://me:HIDDEN@")}"
        checks = ["phantom_job"]
        [[alerts.alertmanagers]]
        url = "{alertmanager.url}"
        token = "HIDDEN-token"
    """
    phantoms = {"alertname": "phantom_job"}
    lost = pool.run_jobs(4, on="ep1")
    pool.crash_and_restart("ep1")
    pool.run_jobs(4, on="ep1")
    daemon = pool.run_daemon(config)

    daemon.wait_for(lambda: subjects(daemon, "phantom_job") == lost)
    always_up.wait_for_alerts("firing", **phantoms)
    daemon.wait_cycles(2)
    daemon.wait_for(lambda: daemon.log.count("cannot deliver alerts") >= 3)
    public = [daemon.get(path).data for path in ("/", "/metrics", "/healthz", "/api/findings")]
    daemon.stop(signal.SIGKILL)
    stored = [file.read_bytes() for file in daemon.database.parent.glob(f"{daemon.database.name}*")]
    assert any(b"truncatedAlerts" in content for content in stored)

    with alertmanager:
        hook.start()
        chat.start()
        daemon.start()
        [alert] = hook.wait_for_alerts("firing")
        labels = phantoms | {"pool": "campus", "severity": "critical", "daemon": "ep1.pool.test"}
        assert alert["labels"] == labels
        assert alert["annotations"]["count"] == "4"
        assert set(alert["annotations"]["subjects"].split(", ")) == lost
        behind_alertmanager.wait_for_alerts("firing", **labels)

        assert pool.repair(min(lost)).outcomes == {min(lost): "cured"}
        daemon.wait_for(lambda: len(subjects(daemon, "phantom_job")) == 3)
        repaired = pool.paste_repair(alert["annotations"]["remedy"])
        assert repaired.outcomes.items() >= dict.fromkeys(lost - {min(lost)}, "cured").items()
        for receiver in (hook, always_up, behind_alertmanager):
            receiver.wait_for_alerts("resolved", **labels)
        chat.wait_for_requests(2)

    for receiver in (hook, always_up, behind_alertmanager):
        assert [a["status"] for a in receiver.alerts(**phantoms)] == ["firing", "resolved"]
    assert [message["type"] for message in chat.messages] == ["failure", "success"]
    for request in hook.requests:
        assert standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)
        assert request.headers["authorization"] == "Bearer HIDDEN-token"
    runbook = daemon.get(alert["generatorURL"].removeprefix(daemon.url))
    assert daemon.stop() == 0
    for content in [*public, *stored, daemon.database.read_bytes(), daemon.log.encode()]:
        assert b"HIDDEN" not in content
        assert SECRET[6:20].encode() not in content
    assert runbook.status == 200


def test_the_flag_alone_sets_up_a_webhook_and_a_restart_announces_nothing(pool, make_receiver):
    receiver = make_receiver()
    rule = '[[rules]]\nname = "any_slot"\nad = "slot"\nwhen = "Cpus > 0"'
    daemon = pool.run_daemon(rule, args=["--webhook", receiver.url])
    daemon.wait_for(lambda: len(receiver.alerts("firing", alertname="any_slot")) == 2)

    assert daemon.stop() == 0
    daemon.start()
    daemon.wait_cycles(3)
    assert len(subjects(daemon, "any_slot")) == 8
    assert len(receiver.alerts(alertname="any_slot")) == 2
    assert "HIDDEN" not in daemon.log


def test_thirty_alerts_start_repeat_and_end_together(make_pool, make_receiver):
    pool, hook, chat = make_pool(startds=0, negotiator=False), make_receiver(), make_receiver()
    rack = {f"rack{number:02}.pool.test" for number in range(30)}
    for machine in rack:
        ghosts.add(pool, machine.partition(".")[0])
    receivers = f"""
        [alerts]
        repeat = 2
        [[alerts.webhooks]]
        url = "{hook.url}"
        [[alerts.apprise]]
        url = "{chat.url.replace("http://", "json://")}"
    """
    daemon = pool.run_daemon(ghosts.SETTINGS + receivers, interval=0.5, settle=0)

    def named(status):
        return collections.Counter(alert["labels"]["daemon"] for alert in hook.alerts(status))

    daemon.wait_for(lambda: named("firing").total() >= 60)
    assert {machine for machine, times in named("firing").items() if times >= 2} == rack

    daemon.config_file.write_text(f"[checks.ghost_ad]\nenabled = false\n{receivers}")
    daemon.signal(signal.SIGHUP)
    daemon.wait_for(lambda: named("resolved") and chat.messages[-1]["type"] == "success")
    daemon.wait_for(lambda: daemon.metric("alerts_pending") == 0)
    assert named("resolved") == dict.fromkeys(rack, 1)
    assert hook.firing() == []
    assert max(len(message["alerts"]) for message in hook.messages) == 20
    assert len(chat.messages) == len(hook.messages) / 2
    for note in chat.messages:
        assert set(re.findall(r"rack\d+\.pool\.test", note["message"])) == rack


def test_a_warning_that_lasts_pages_and_leaves_nothing_firing(make_pool, make_receiver):
    pool, pager, tickets = make_pool(startds=0, negotiator=False), make_receiver(), make_receiver()
    config = f"""
        [checks.unreachable_daemon]
        grace = 5
        [[alerts.webhooks]]
        url = "{pager.url}"
        severities = ["critical"]
        [[alerts.webhooks]]
        url = "{tickets.url}"
    """
    daemon = pool.run_daemon(config, interval=0.3, settle=0)
    pool.crash("cm1")
    pager.wait_for_alerts("firing", alertname="unreachable_daemon")
    pool.restart("cm1")
    for receiver in (pager, tickets):
        receiver.wait_for_alerts("resolved", severity="critical")

    def heard(receiver):
        return [f"{each['labels']['severity']} {each['status']}" for each in receiver.alerts()]

    page, end = "critical firing", "critical resolved"
    assert heard(pager) == [page, end]
    assert heard(tickets) == ["warning firing", page, "warning resolved", end]
    assert column(daemon.database, "SELECT severity FROM findings") == ["critical"]
    assert daemon.log.count("findings turned critical") == 1
