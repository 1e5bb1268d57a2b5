"""Times the recording and the delivery of alerts: `python -m tests.bench.alerts`."""

import time
from statistics import median

import msgspec

from reconciler.alerts.alerter import Alerter
from reconciler.model.alerts import AlertMemory
from tests.support import reports
from tests.support.alerting import SECRET, settings_with
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

RUNS = 5
# Daemons at fault, and findings on each.
SHAPES = [(1, 3), (500, 100), (10_000, 1), (50_000, 1)]
BACKLOG = 5000


def milliseconds(seconds):
    low, middle, high = (1000 * pick(seconds) for pick in (min, median, max))
    return f"{middle:.1f} ms ({low:.1f} to {high:.1f})"


def timed(action, *args):
    started = time.perf_counter()
    action(*args)
    return time.perf_counter() - started


def deliver(alerter):
    alerter.release()
    wait_for(lambda: not any(receiver.pending for receiver in alerter.receivers()), every=0.001)


def cycles(daemons, each):
    findings = [reports.finding(n, f"ep{n // each}.example.org") for n in range(daemons * each)]
    report, opening, delivery, steady = reports.report(findings), [], [], []
    with Receiver() as hook, Receiver() as state:
        settings = settings_with(
            webhooks=[{"url": hook.url, "secret": SECRET}], alertmanagers=[{"url": state.url}]
        )
        for _ in range(RUNS):
            alerter = Alerter(settings, AlertMemory(), lambda: None)
            opening.append(timed(alerter.record, report))
            delivery.append(timed(deliver, alerter))
            steady.append(timed(alerter.record, report))
            alerter.stop()
    assert len(hook.alerts()) == RUNS * daemons
    assert len(state.requests[0].json) == daemons
    sizes = len(hook.requests[0].body), len(state.requests[0].body)
    print(f"{len(findings):,} findings on {daemons:,} daemons")
    print(f"  recording, as they open: {milliseconds(opening)}")
    print(f"  recording, steady: {milliseconds(steady)}")
    print(f"  delivery to a webhook and an Alertmanager stand-in: {milliseconds(delivery)}")
    print("  bytes: webhook {:,}, Alertmanager {:,}".format(*sizes), end=", ")
    print(f"remembered {len(msgspec.json.encode(alerter.memory().alerts)):,}")


def backlog():
    with Receiver() as hook:
        settings = settings_with(repeat=1e-9, webhooks=[{"url": hook.url, "secret": SECRET}])
        alerter = Alerter(settings, AlertMemory(), lambda: None)
        report = reports.report([reports.finding()])
        recording = [timed(alerter.record, report) for _ in range(BACKLOG)]
        seconds = timed(deliver, alerter)
        alerter.stop()
    assert len(hook.requests) == BACKLOG
    print(f"A backlog of {BACKLOG:,} messages")
    print(f"  recording one more: {milliseconds(recording[-RUNS:])}")
    print(f"  delivery: {seconds:.1f} s, {BACKLOG / seconds:,.0f} messages a second")


if __name__ == "__main__":
    for shape in SHAPES:
        cycles(*shape)
    backlog()
