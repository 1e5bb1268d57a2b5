"""Turns each cycle's report into messages, and puts them in the receivers' outboxes."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from threading import RLock

import structlog
from msgspec import structs

from reconciler.alerts import grouping, messages, own_faults, receivers
from reconciler.alerts.outbox import Outbox
from reconciler.alerts.own_faults import Fault, FaultKey
from reconciler.alerts.receivers import Receiver
from reconciler.config import Settings
from reconciler.config.alerts import AlertReceiver
from reconciler.model.alerts import AlertMemory, AlertState, ReceiverStatus
from reconciler.model.groups import gather
from reconciler.model.report import Report

# How long `stop` waits for attempts that are under way.
STOP_GRACE = 2

log = structlog.get_logger()


class Alerter:
    """Keeps the alerts and an outbox for each receiver. Any thread may call it.

    The constructor and `reconfigure` raise UserError for a receiver that cannot be set up, and then
    change nothing. `on_delivered` is called, with no lock held, when a message has left an outbox.
    """

    def __init__(
        self, settings: Settings, memory: AlertMemory, on_delivered: Callable[[], None]
    ) -> None:
        self._on_delivered = on_delivered
        self._lock = RLock()
        self._alerts, self._clock = memory.alerts, memory.clock
        # The firing alerts about the reconciler. Other threads read it without the lock.
        self.own_alerts = _own_alerts(memory.alerts)
        self._clock_zero = time.monotonic() - memory.clock
        # Webhooks and apprise are sent changes, which are stored. Alertmanagers are sent the state.
        self._stored: dict[str, Outbox] = {}
        self._alertmanagers: dict[str, Outbox] = {}
        self._heartbeats: dict[str, Outbox] = {}
        self.reconfigure(settings)
        for name, pending in gather((each.receiver, each) for each in memory.outbox).items():
            if name in self._stored:
                self._stored[name].add(pending, restored=True)
            else:
                _log_abandoned(name, len(pending))
        self.release()

    def record(self, report: Report) -> AlertMemory:
        """Queues this cycle's messages, without I/O. None of them is sent before `release`."""
        with self._lock:
            alerts = grouping.advance(self._alerts, report, self._settings, self._read_clock())
            return self._queue_messages(alerts, report.finished)

    def record_faults(self, faults: Iterable[Fault], may_end: bool) -> AlertMemory:
        """Queues the messages about the reconciler's own faults, as `record` does for findings."""
        with self._lock:
            now, clock = datetime.now(UTC), self._read_clock()
            alerts = grouping.advance_own(self._alerts, faults, self._settings, clock, now, may_end)
            return self._queue_messages(alerts, now)

    def beat(self, is_well: bool) -> None:
        """Calls the heartbeat URL, or stops trying to: a late call would vouch for the present."""
        with self._lock:
            for outbox in self._heartbeats.values():
                if is_well:
                    outbox.replace(messages.heartbeat(datetime.now(UTC)))
                    outbox.release()
                else:
                    outbox.withdraw()

    def release(self) -> None:
        for outbox in self._outboxes():
            outbox.release()

    def memory(self) -> AlertMemory:
        with self._lock:
            pending = (*outbox.pending() for outbox in self._stored.values())
            return AlertMemory(clock=self._clock, alerts=self._alerts, outbox=tuple(pending))

    def reconfigure(self, settings: Settings) -> None:
        """Reads the secret files again. A receiver that keeps its name keeps its messages."""
        built = receivers.build(settings)
        stored = {name: built.pop(name) for name in settings.alerts.message_receivers()}
        names = [settings.alerts.heartbeat.public_name] if settings.alerts.heartbeat else []
        heartbeats = {name: built.pop(name) for name in names}
        with self._lock:
            self._settings = settings
            for name in self._stored.keys() - stored.keys():
                _log_abandoned(name, self._stored[name].status().pending)
            # Should a removed receiver come back, it is told again of what is firing.
            self._alerts = {
                key: structs.replace(alert, told=tuple(n for n in alert.told if n in stored))
                for key, alert in self._alerts.items()
            }
            self._stored = _reconfigured(self._stored, stored, self._on_delivered)
            self._alertmanagers = _reconfigured(self._alertmanagers, built)
            self._heartbeats = _reconfigured(self._heartbeats, heartbeats)

    def receivers(self) -> tuple[ReceiverStatus, ...]:
        return tuple(outbox.status() for outbox in self._outboxes())

    def stop(self) -> None:
        outboxes, deadline = self._outboxes(), time.monotonic() + STOP_GRACE
        for outbox in outboxes:
            outbox.stop()
        for outbox in outboxes:
            outbox.join(deadline - time.monotonic())

    def _outboxes(self) -> list[Outbox]:
        # Without the lock, so that `/metrics` never waits for `record`. The dicts are only swapped.
        return [*self._stored.values(), *self._alertmanagers.values(), *self._heartbeats.values()]

    def _read_clock(self) -> float:
        self._clock = time.monotonic() - self._clock_zero
        return self._clock

    def _queue_messages(self, alerts: dict[str, AlertState], now: datetime) -> AlertMemory:
        bound = self._settings.alerts.max_pending
        room = {name: outbox.room(bound) for name, outbox in self._stored.items()}
        self._alerts, due, missed = messages.announce(
            alerts, self._settings, self._clock, now, room
        )
        self.own_alerts = _own_alerts(self._alerts)
        for name, outbox in self._stored.items():
            outbox.add(message for message in due if message.receiver == name)
            outbox.count_missed(missed[name])
        for each in self._settings.alerts.alertmanagers:
            self._alertmanagers[each.public_name].replace(messages.state(self._to_renew(each), now))
        return self.memory()

    def _to_renew(self, receiver: AlertReceiver) -> list[AlertState]:
        """Returns the alerts to send to an Alertmanager, without those that are about to resolve.

        They keep firing there. A second reconciler may resolve them sooner, and renewal would page.
        """
        wanted = (a for a in self._alerts.values() if receiver.wants(a.labels))
        alerts = (a for a in wanted if not own_faults.is_about(a, receiver.public_name))
        return [
            a for a in alerts if not grouping.is_about_to_resolve(a, self._settings, self._clock)
        ]


def _reconfigured(
    before: dict[str, Outbox],
    wanted: dict[str, Receiver],
    on_changed: Callable[[], None] | None = None,
) -> dict[str, Outbox]:
    for name, outbox in before.items():
        if name in wanted:
            outbox.reconfigure(wanted[name])
        else:
            outbox.stop()
    return {
        name: before.get(name) or Outbox(name, receiver, on_changed)
        for name, receiver in wanted.items()
    }


def _own_alerts(alerts: dict[str, AlertState]) -> set[FaultKey]:
    own = (alert.labels for alert in alerts.values() if alert.firing and own_faults.is_own(alert))
    return {FaultKey(labels["alertname"], labels["daemon"], labels["severity"]) for labels in own}


def _log_abandoned(receiver: str, count: int) -> None:
    if count:
        log.warning("dropped the messages of a removed receiver", receiver=receiver, count=count)
