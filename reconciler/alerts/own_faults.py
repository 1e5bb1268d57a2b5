"""Finds what is wrong with the reconciler itself, for alerts. Pure.

The alerts are named like the shipped Prometheus rules, with capitals, which no check or rule has.
"""

import socket
from collections.abc import Iterator
from typing import NamedTuple

from reconciler.model.alerts import AlertState
from reconciler.model.finding import Severity
from reconciler.model.status import Status

STALLED = "ReconcilerStalled"
CANNOT_TELL = "ReconcilerCannotTell"
CHECK_FAILS = "ReconcilerCheckFails"
STORE_FAILING = "ReconcilerStoreFailing"
HISTORY_LOST = "ReconcilerHistoryLost"
UNDELIVERED = "ReconcilerAlertsUndelivered"
NAMES = STALLED, CANNOT_TELL, CHECK_FAILS, STORE_FAILING, HISTORY_LOST, UNDELIVERED

# A pool's daemons restart and refill within this time, and their outages have alerts of their own.
_CANNOT_TELL_WAIT = 600
# One startd that uses its whole deadline at both looks takes less than this.
_LEAST_OVERDUE_WAIT = 30
# A process that was paused gets this long to finish a cycle.
_STALL_WAIT = 2
_READ_THE_LOG = "Read `journalctl -u htcondor-reconciler`."


class FaultKey(NamedTuple):
    name: str
    daemon: str
    severity: str


class Fault(NamedTuple):
    name: str
    # The reconciler's host, or a receiver.
    daemon: str
    severity: Severity
    summary: str
    advice: str
    # Seconds for which it must last before it is announced.
    wait: float

    @property
    def key(self) -> FaultKey:
        return FaultKey(self.name, self.daemon, self.severity)


def is_own(alert: AlertState) -> bool:
    return alert.labels["alertname"] in NAMES


def is_about(alert: AlertState, receiver: str) -> bool:
    """Returns whether the alert says that this receiver is down. Only the others are sent that."""
    return (alert.labels["alertname"], alert.labels["daemon"]) == (UNDELIVERED, receiver)


def faults_in(status: Status) -> Iterator[Fault]:
    """Yields what is wrong at this moment, however briefly it has been."""
    host, wait = socket.gethostname(), status.max_age
    if status.verdict == "unknown" and (status.report or status.stalled):
        summary = f"The state of the pool is unknown: {'; '.join(status.blind_spots[:3])}."
        if status.stalled:
            advice = f"{_READ_THE_LOG} Then restart the reconciler."
            yield Fault(STALLED, host, "critical", summary, advice, _STALL_WAIT)
        elif status.out_of_date:
            advice = "The cycle waits for slow daemons. Look for one that hangs."
            yield Fault(STALLED, host, "warning", summary, advice, max(wait, _LEAST_OVERDUE_WAIT))
        else:
            advice = "The status page's Sources says what was read."
            yield Fault(CANNOT_TELL, host, "warning", summary, advice, _CANNOT_TELL_WAIT)
    if failed := [run for run in (status.report.checks if status.report else ()) if run.error]:
        summary = "; ".join(f"The check {run.name} fails: {run.error}" for run in failed)
        yield Fault(CHECK_FAILS, host, "warning", summary, _READ_THE_LOG, wait)
    if status.store_error:
        advice = "Mend it before the next restart, which would lose what is unsaved."
        yield Fault(STORE_FAILING, host, "warning", status.store_error, advice, wait)
    if status.store_loss:
        summary = f"The database was {status.store_loss}, and its history is lost with it."
        advice = "To get it back, stop the reconciler and restore a copy."
        yield Fault(HISTORY_LOST, host, "warning", summary, advice, 0)
    for receiver in status.receivers:
        if receiver.error and receiver.pending:
            summary = f"{host} cannot deliver to {receiver.name}: {receiver.error}."
            advice = "`htcondor-reconciler test-alert` tries each receiver."
            yield Fault(UNDELIVERED, receiver.name, "warning", summary, advice, wait)
