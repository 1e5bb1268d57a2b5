"""Sends one made-up alert to every receiver, whatever its filter, with no outbox or retry."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from reconciler.alerts import grouping, messages, receivers, wording
from reconciler.alerts.receivers import Undelivered
from reconciler.config import Settings
from reconciler.model.alerts import AlertState, Message
from reconciler.model.finding import Severity

_REASON = "This is a test from htcondor-reconciler test-alert. It says nothing about the pool."
_REMEDY = "# Nothing needs to be done."
# The alert outlasts Alertmanager's usual group_wait, and then ends by itself.
_LIFETIME = 300


def send(
    settings: Settings, severity: Severity, owner: str = ""
) -> Iterator[tuple[str, Undelivered | None]]:
    """Yields each receiver's name and failure, if any. Raises UserError for a wrong setting."""
    built = receivers.build(settings, alert_lifetime=_LIFETIME)
    now = datetime.now(UTC)
    labels = grouping.labels_of(("test_alert", "test", wording.name(owner)), severity, settings)
    text = wording.annotations(_REASON, "test", _REMEDY, f"{settings.base_url}/")
    alert = AlertState(labels=labels, annotations=text, starts=now)
    by_name = settings.alerts.message_receivers()

    def message(name: str) -> Message:
        if name in by_name:
            return messages.changes(by_name[name], [alert], settings, now)
        return messages.state([alert], now)

    with ThreadPoolExecutor(len(built)) as threads:
        failures = threads.map(receivers.attempt, built.values(), map(message, built))
        yield from zip(built, failures, strict=True)
