"""`run` takes over from release 0.1.0 while the pool's faults last.

That release's `run` left the fixture's database, having told a webhook of nine findings. The
capture is of the same pool a moment later, with all that the next release reads.
"""

import json
import shutil

from reconciler.config.alerts import Webhook
from tests.support import altered
from tests.support.databases import column, query
from tests.support.paths import ROOT
from tests.support.product import Service
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

FIXTURE = ROOT / "tests/fixtures/upgrade-0001"
URL_THEN = "http://127.0.0.1:27158/hook"
FINDINGS = "SELECT check_name, subject, since, severity, daemon, resolved FROM findings ORDER BY id"
NOW_A_NOTICE = "unmatchable_job"
FIELDS = "check", "subject", "since", "severity", "daemon"


def test_open_findings_keep_their_since_and_only_the_alert_of_a_notice_ends(tmp_path):
    shutil.copy(FIXTURE / "reconciler.db", database := tmp_path / "db")
    findings, alerts = query(database, FINDINGS), firing_in(database)
    assert len(findings) == len(alerts) == 9
    assert {row[0] for row in findings if row[3] == "critical"} == {
        "phantom_job",
        "unreachable_daemon",
    }

    with Receiver() as receiver:
        # A webhook is known by its URL unless it has a name, and this one is at another port.
        name = Webhook(url=URL_THEN).public_name
        webhook = f'[[alerts.webhooks]]\nname = "{name}"\nurl = "{receiver.url}"\n'
        settings = tmp_path / "settings.toml"
        # That release had no such check, and this pool's faults do cost a tenth of its cores.
        as_then = "checks.lost_capacity.enabled = false\n"
        settings.write_text(as_then + (FIXTURE / "settings.toml").read_text() + webhook)
        args = ["run", "--config", settings, "--database", database, "--interval", 0.1]
        command = altered.replaying(tmp_path, FIXTURE / "capture")
        with Service(args, tmp_path / "log", command=command) as service:
            # An alert ends three intervals after its last finding.
            receiver.wait_for_alerts("resolved")
            service.wait_cycles(6)
            wait_for(lambda: service.metric("alerts_pending") == 0)
            served = service.findings()
            assert service.stop() == 0
        [ended] = receiver.alerts()

    [was] = (each for each in alerts if each[0]["alertname"] == NOW_A_NOTICE)
    assert (ended["status"], ended["labels"]) == ("resolved", was[0])
    assert ended["annotations"]["superseded"] == "It goes on as an alert for each owner."
    findings = [(*r[:3], "notice", *r[4:]) if r[0] == NOW_A_NOTICE else r for r in findings]
    assert query(database, FINDINGS) == findings
    assert {tuple(each[field] for field in FIELDS) for each in served} == {
        row[:-1] for row in findings
    }
    heard = [each for each in firing_in(database) if each[0]["severity"] != "notice"]
    assert heard == [each for each in alerts if each != was]
    # Each was found again, and not merely kept. Format 0001 had no `subject` in its memory.
    for memory in column(database, "SELECT memory FROM findings"):
        assert json.loads(memory)["subject"]


def firing_in(database):
    alerts = map(json.loads, column(database, "SELECT memory FROM alerts ORDER BY key"))
    firing = (alert for alert in alerts if not alert["ends"])
    return [(each["labels"], each["starts"], each["quiet_since"], each["told"]) for each in firing]
