"""Whatever opens, closes, overflows, fails or is killed, receivers end with our open alerts."""

import random

import msgspec
import pytest

from reconciler.alerts import outbox
from reconciler.model.alerts import AlertMemory
from tests.support.alerting import finding, report
from tests.support.waiting import wait_for

CHECKS = "phantom_job", "ghost_ad"
SEVERITIES = "warning", "critical"


@pytest.mark.parametrize("seed", range(20))
def test_a_receiver_ends_with_exactly_our_open_alerts(
    seed, make_alerter, make_receiver, monkeypatch
):
    for name, value in {"FIRST_BACKOFF": 1e-4, "MAX_BACKOFF": 1e-3, "MAX_REFUSALS": 2}.items():
        monkeypatch.setattr(outbox, name, value)
    rng, everything, pager = random.Random(seed), make_receiver(), make_receiver()
    options = {
        # An alert resolves at the second cycle without its finding.
        "interval": 1e-9,
        "repeat": rng.choice([1e-9, 3600]),
        "max_pending": rng.choice([1, 3, 5000]),
        "webhooks": [
            {"url": everything.url, "max_alerts": rng.choice([2, 20])},
            {"url": pager.url, "severities": "critical"},
        ],
    }
    alerter, saved, severities = make_alerter(**options), AlertMemory(), {}

    def record():
        findings = [
            finding(daemon, check=check, severity=severity)
            for (check, daemon), severity in severities.items()
        ]
        return alerter.record(report(findings))

    def wait_for_attempts():
        def attempts():
            return sum(each.delivered + each.failed_attempts for each in alerter.receivers())

        enough = attempts() + rng.randint(0, 6)
        wait_for(lambda: attempts() >= enough or not alerter.memory().outbox, every=0.001)

    for _ in range(25):
        for _ in range(rng.choice([0, 1, 3, 30])):
            cause = rng.choice(CHECKS), f"ep{rng.randrange(25)}"
            severities[cause] = rng.choice(SEVERITIES)
        for cause in rng.sample(sorted(severities), int(rng.choice([0, 0.2, 1]) * len(severities))):
            del severities[cause]
        for receiver in (everything, pager):
            receiver.status = rng.choice([200, 200, 503, 413])

        memory = record()
        killed = rng.choice([None] * 6 + ["before the save", "after the save", "after sending"])
        if killed != "before the save":
            saved = memory
        if killed in (None, "after sending"):
            alerter.release()
            wait_for_attempts()
        if killed:
            alerter.stop()
            stored = msgspec.json.decode(msgspec.json.encode(saved), type=AlertMemory)
            alerter = make_alerter(stored, **options)
        else:
            saved = alerter.memory()

    def agree():
        record()
        alerter.release()
        wait_for(lambda: not alerter.memory().outbox, every=0.001)
        wanted = {(*cause, severity) for cause, severity in severities.items()}
        critical = {each for each in wanted if "critical" in each}
        return (held_by(everything), held_by(pager)) == (wanted, critical)

    everything.status = pager.status = 200
    # Without repeats, which would mend a lost start. A cycle may have room for just one message.
    alerter.stop()
    alerter = make_alerter(alerter.memory(), **options | {"repeat": 3600})
    assert any(agree() for _ in range(60))
    assert agree()
    assert everything.alerts("resolved")


def held_by(receiver):
    return {(each["alertname"], each["daemon"], each["severity"]) for each in receiver.firing()}
