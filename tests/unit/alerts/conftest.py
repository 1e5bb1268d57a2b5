import contextlib

import pytest

from reconciler.alerts import outbox
from reconciler.alerts.alerter import Alerter
from reconciler.model.alerts import AlertMemory
from tests.support.alerting import settings_with
from tests.support.receiver import Receiver


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def make_receiver(cleanup):
    return lambda **options: cleanup.enter_context(Receiver(**options))


@pytest.fixture
def receiver(make_receiver):
    return make_receiver()


@pytest.fixture
def make_alerter(cleanup, monkeypatch):
    """Makes Alerters that retry quickly, from the keywords of `settings_with`."""
    monkeypatch.setattr(outbox, "FIRST_BACKOFF", 0.01)
    monkeypatch.setattr(outbox, "MAX_BACKOFF", 0.05)

    def make(memory=None, on_delivered=lambda: None, **options):
        alerter = Alerter(settings_with(**options), memory or AlertMemory(), on_delivered)
        cleanup.callback(alerter.stop)
        return alerter

    return make
