"""Runs each cycle of the daemon, and then saves, publishes and alerts."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

import structlog
from msgspec import structs

from reconciler import checks
from reconciler.alerts.alerter import Alerter
from reconciler.alerts.own_faults import UNDELIVERED, Fault
from reconciler.config import Settings
from reconciler.config.alerts import Heartbeat
from reconciler.cycle import cycle
from reconciler.cycle.contact import require_contact
from reconciler.daemon import cycle_log, freshness, heap, systemd
from reconciler.daemon.outages import BriefOutages, FailureNotingReader
from reconciler.model.errors import UserError
from reconciler.model.status import Status
from reconciler.model.text import shortened
from reconciler.sources.client import PoolWorkers
from reconciler.sources.reader import Reader
from reconciler.store.writer import Store
from reconciler.workers.batches import Stopped

log = structlog.get_logger(__name__)

# A save that takes longer than this is taken to hang.
_WAIT_FOR_SAVE = 10


class Service:
    def __init__(
        self,
        workers: PoolWorkers,
        settings: Settings,
        store: Store,
        on_delivered: Callable[[], None],
    ) -> None:
        self.settings = settings
        self._workers, self._store = workers, store
        self._memory, alerts = store.load()
        self.alerter = Alerter(settings, alerts, on_delivered)
        self._titles = _titles(settings)
        self._reload_failed = False
        # The watch clock runs on between cycles.
        self._clock_origin = time.monotonic() - self._memory.clock
        # Replaced as one, since the web server reads it from another thread.
        self._published = Status(), time.monotonic()
        # Keeps alerts from being saved ahead of their findings, or sent ahead of being saved.
        self._saving = threading.Lock()
        self._store_error: str | None = None
        self._crash: str | None = None
        self._crashes_in_a_row = 0
        self._has_started = False
        self._outages = BriefOutages()
        self._interval_shortened_at = -math.inf

    def status(self) -> Status:
        status, published = self._published
        now, settings, last = time.monotonic(), self.settings, status.report
        age, silence = now - published, now - self._workers.active_until
        max_age = freshness.max_age(settings, last)
        # Time spent waiting out a longer interval is no stall.
        waited = min(age, now - self._interval_shortened_at)
        loss, lost_at = self._store.last_loss or (None, 0.0)
        return structs.replace(
            status,
            report_age=age,
            max_age=max_age,
            stalled=freshness.has_stalled(settings, last, waited, self._crashes_in_a_row, silence),
            crash=self._crash,
            store_error=self._store_error,
            store_loss=loss if now - lost_at < max_age else None,
            reload_failed=self._reload_failed,
            checks=self._titles,
            receivers=self.alerter.receivers(),
        )

    def require_contact(self) -> None:
        require_contact(Reader(self._workers, self.settings), self._memory)

    def run_cycle(self) -> None:
        self._has_started = True
        with heap.collected_afterwards():
            try:
                self._cycle()
            except Stopped:
                pass
            except Exception as error:
                self._crash = shortened(f"{type(error).__name__}: {error}", 300)
                self._crashes_in_a_row += 1
                log.exception("the cycle crashed")
            else:
                self._crash, self._crashes_in_a_row = None, 0

    def save_outbox(self) -> None:
        """Saves the outbox, or a restart would repeat what was delivered since the last cycle."""
        with self._saving:
            if not self._store_error:
                self._save(lambda: self._store.save_alerts(self.alerter.memory()))

    def reload(self, load_settings: Callable[[], Settings]) -> None:
        try:
            new = load_settings()
            fixed = {name: getattr(self.settings, name) for name in ("database", "listen")}
            for name, value in fixed.items():
                if getattr(new, name) != value:
                    log.warning("this setting changes only at a restart", setting=name)
            new, titles = new.model_copy(update=fixed), _titles(new)
            # Settings that leave no collector to ask would fail every cycle.
            Reader(self._workers, new).collector_addresses()
            self.alerter.reconfigure(new)
        except Exception as error:
            self._reload_failed = True
            expected = isinstance(error, UserError)
            log.error("kept the old settings", error=str(error), exc_info=not expected)
        else:
            if new.interval < self.settings.interval:
                self._interval_shortened_at = time.monotonic()
            self.settings, self._titles, self._reload_failed = new, titles, False
            log.info("reloaded the settings")

    def announce(self, faults: list[Fault]) -> None:
        """Alerts on our own faults, even while a save hangs."""
        may_save = self._saving.acquire(timeout=_WAIT_FOR_SAVE)
        try:
            # A restart alone mends nothing, so no alert ends before a cycle has finished.
            alerts = self.alerter.record_faults(faults, may_end=self.status().cycles > 0)
            if may_save and not self._store_error:
                self._save(lambda: self._store.save_alerts(alerts))
            self.alerter.release()
        finally:
            if may_save:
                self._saving.release()

    def stop(self) -> None:
        self.alerter.stop()
        # A start that failed may have had the wrong receivers, and must not cost their messages.
        if self._has_started:
            # Tried even if saving has failed, or the next run would not resolve what has fired.
            with self._saving:
                self._save(lambda: self._store.save_alerts(self.alerter.memory()))

    def _read_silences(self) -> None:
        """Keeps those that were last read if this fails. The save then fails too, and says why."""
        with self._saving, suppress(UserError):
            self._memory = self._store.with_silences(self._memory)

    def _cycle(self) -> None:
        self._read_silences()
        clock = time.monotonic() - self._clock_origin
        reader = FailureNotingReader(self._workers, self.settings, rotate=True, clock_start=clock)
        report, memory, pool = cycle(reader, self._memory)
        before, self._memory = self._memory, memory
        closed = *report.closed, *self._outages.ended(reader.failed_at_first, report)
        history, (last, _) = structs.replace(report, closed=closed), self._published
        success = report.finished.timestamp() if report.collector_answered else last.last_success

        began, retention = time.monotonic(), timedelta(days=self.settings.retention_days)
        with self._saving:
            alerts = self.alerter.record(report)
            interval = self.settings.interval
            self._save(lambda: self._store.save(history, memory, pool, alerts, retention, interval))
            status = Status(report=report, cycles=last.cycles + 1, last_success=success)
            self._published = status, time.monotonic()
            self.alerter.release()
        cycle_log.log_cycle(history, last.report, before, time.monotonic() - began)
        systemd.notify("WATCHDOG=1")
        self.alerter.beat(is_well=status.verdict != "unknown" and self._can_save_and_alert())

    def _can_save_and_alert(self) -> bool:
        down = {key.daemon for key in self.alerter.own_alerts if key.name == UNDELIVERED}
        configured = self.settings.alerts.receivers().values()
        receivers = {each.public_name for each in configured if not isinstance(each, Heartbeat)}
        return not self._store_error and not (receivers and receivers <= down)

    def _save(self, write: Callable[[], None]) -> None:
        """Runs a write. A failure is only recorded, since the pool still needs watching."""
        before = self._store_error
        try:
            write()
        except Exception as error:
            expected = isinstance(error, UserError)
            self._store_error = str(error) if expected else f"Saving crashed: {error!r}"
            if self._store_error != before:
                log.error("saving failed", error=self._store_error, exc_info=not expected)
        else:
            self._store_error = None
            if before:
                log.info("saving works again")


def _titles(settings: Settings) -> dict[str, str]:
    return {check.name: check.title for check in checks.enabled(settings)}
