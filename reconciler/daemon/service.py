"""One turn of the daemon: cycle, save, publish, alert."""

import threading
import time
from collections.abc import Callable
from datetime import timedelta

import structlog
from msgspec import structs

from reconciler import checks
from reconciler.alerts import Alerter
from reconciler.config import Settings
from reconciler.cycle import Outcome, cycle
from reconciler.cycle.contact import require_contact
from reconciler.daemon import freshness, heap, news, systemd
from reconciler.model.errors import UserError
from reconciler.model.status import Status
from reconciler.model.text import shortened
from reconciler.sources.reader import Reader
from reconciler.sources.workers import Stopped, Workers
from reconciler.store.writer import Store

log = structlog.get_logger(__name__)


class Service:
    def __init__(
        self, workers: Workers, settings: Settings, store: Store, on_delivered: Callable[[], None]
    ) -> None:
        self.settings = settings
        self._workers, self._store = workers, store
        self._memory, alerts = store.load()
        self._alerter = Alerter(settings, alerts, on_delivered)
        self._titles = _titles(settings)
        self._reload_failed = False
        # The watch clock runs on between cycles.
        self._clock_origin = time.monotonic() - self._memory.clock
        # Replaced as one, since the web server reads it from another thread.
        self._published = Status(), time.monotonic()
        # Keeps a cycle's alerts from being saved ahead of its findings.
        self._saving = threading.Lock()
        self._store_error: str | None = None
        self._crash: str | None = None
        self._crashes_in_a_row = 0

    def status(self) -> Status:
        status, published = self._published
        now, settings, last = time.monotonic(), self.settings, status.report
        age, silence = now - published, now - self._workers.active_until
        return structs.replace(
            status,
            report_age=age,
            max_age=freshness.max_age(settings, last),
            stalled=freshness.has_stalled(settings, last, age, self._crashes_in_a_row, silence),
            crash=self._crash,
            store_error=self._store_error,
            reload_failed=self._reload_failed,
            checks=self._titles,
            receivers=self._alerter.receivers(),
        )

    def require_contact(self) -> None:
        require_contact(Reader(self._workers, self.settings), self._memory)

    def run_cycle(self) -> None:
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
        """Without it, a restart would repeat what was delivered since the last cycle."""
        with self._saving:
            if not self._store_error:
                self._save(lambda: self._store.save_alerts(self._alerter.memory()))

    def reload(self, load_settings: Callable[[], Settings]) -> None:
        """Keeps the old settings if anything is wrong with the new."""
        try:
            new = load_settings()
            fixed = {name: getattr(self.settings, name) for name in ("database", "listen")}
            for name, value in fixed.items():
                if getattr(new, name) != value:
                    log.warning("this setting changes only at a restart", setting=name)
            new, titles = new.model_copy(update=fixed), _titles(new)
            # Settings that leave no collector to ask would fail every cycle.
            Reader(self._workers, new).collector_addresses()
            self._alerter.reconfigure(new)
        except Exception as error:
            self._reload_failed = True
            expected = isinstance(error, UserError)
            log.error("kept the old settings", error=str(error), exc_info=not expected)
        else:
            self.settings, self._titles, self._reload_failed = new, titles, False
            log.info("reloaded the settings")

    def stop(self) -> None:
        self._alerter.stop()
        # A start that failed may have had the wrong receivers, and must not cost their messages.
        if self._published[0].cycles:
            self.save_outbox()

    def _cycle(self) -> None:
        clock = time.monotonic() - self._clock_origin
        reader = Reader(self._workers, self.settings, rotate=True, clock_start=clock)
        outcome = cycle(reader, self._memory)
        before, self._memory = self._memory, outcome.memory
        save_seconds = self._record(outcome)

        report, (last, _) = outcome.report, self._published
        success = report.finished.timestamp() if report.collector_answered else last.last_success
        status = Status(report=report, cycles=last.cycles + 1, last_success=success)
        self._published = status, time.monotonic()
        self._alerter.release()
        news.log_cycle(report, last.report, before, save_seconds)
        systemd.cycle_finished(news.one_line(report))

    def _record(self, outcome: Outcome) -> float:
        began, retention = time.monotonic(), timedelta(days=self.settings.retention_days)
        with self._saving:
            alerts = self._alerter.record(outcome.report)
            self._save(lambda: self._store.save(*outcome, alerts, retention))
        return time.monotonic() - began

    def _save(self, write: Callable[[], None]) -> None:
        """A failure is shown and outlived: the pool still needs watching."""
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
