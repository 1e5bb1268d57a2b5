"""Which state of the reconciler is an alert, and how long it must last first."""

import pytest

from reconciler.alerts.own_faults import faults_in
from reconciler.model.alerts import ReceiverStatus
from reconciler.model.report import CheckRun
from tests.support.reports import finding, report, status

FAILED_CHECK = report([finding()], checks=(CheckRun("stale_ad", 0, error="ValueError"),))
BUSY = ReceiverStatus(name="busy", pending=9)
DOWN = ReceiverStatus(name="down", pending=1, error="connection refused")


@pytest.mark.parametrize(
    ("shown", "state", "expected"),
    [
        (report([finding(severity="critical")]), {"receivers": (BUSY,)}, []),
        (None, {"report_age": 500}, []),
        (None, {"stalled": True}, [("ReconcilerStalled", "critical", 2)]),
        (report(), {"report_age": 181}, [("ReconcilerStalled", "warning", 180)]),
        (report(sources=()), {}, [("ReconcilerCannotTell", "warning", 600)]),
        (FAILED_CHECK, {}, [("ReconcilerCheckFails", "warning", 180)]),
        (report(), {"store_error": "It is full."}, [("ReconcilerStoreFailing", "warning", 180)]),
        (report(), {"store_loss": "emptied"}, [("ReconcilerHistoryLost", "warning", 0)]),
        (report(), {"receivers": (DOWN,)}, [("ReconcilerAlertsUndelivered", "warning", 180)]),
    ],
)
def test_only_a_stall_pages(shown, state, expected):
    faults = faults_in(status(shown, max_age=180, **state))
    assert [(fault.name, fault.severity, fault.wait) for fault in faults] == expected
