"""Watches the reconciler from a thread of its own, which goes on when cycles hang."""

import time
from threading import Event, Thread

import structlog

from reconciler.alerts import own_faults
from reconciler.alerts.own_faults import FaultKey
from reconciler.daemon import systemd
from reconciler.daemon.repeats import Repeats
from reconciler.daemon.service import Service
from reconciler.model.status import Status

log = structlog.get_logger(__name__)

_TICK = 0.5


class Watcher:
    def __init__(self, service: Service, repeats: Repeats) -> None:
        self._service, self._repeats = service, repeats
        # On the monotonic clock: when each fault began, and when the alerter was last told.
        self._since: dict[FaultKey, float] = {}
        self._told_at = time.monotonic()
        self._told: set[FaultKey] = set()
        self._shown = ""
        self._stopping = Event()
        self._thread = Thread(target=self._watch, name="watcher", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopping.wait(_TICK):
            try:
                status = self._service.status()
                if (line := systemd.status_line(status)) != self._shown:
                    systemd.notify(f"STATUS={line}")
                    self._shown = line
                if status.out_of_date:
                    self._service.alerter.beat(is_well=False)
                self._announce(status)
                self._repeats.log_counts()
            except Exception:
                log.exception("could not look for our own faults")

    def _announce(self, status: Status) -> None:
        now, firing = time.monotonic(), self._service.alerter.own_alerts
        faults = {fault.key: fault for fault in own_faults.faults_in(status)}
        self._since = {key: self._since.get(key, now) for key in faults}
        lasting = {
            key: fault
            for key, fault in faults.items()
            # An alert that is firing need not wait again after a restart.
            if now - self._since[key] >= fault.wait or key in firing
        }
        due = firing and now - self._told_at >= self._service.settings.interval
        if due or lasting.keys() != self._told:
            self._told, self._told_at = set(lasting), now
            self._service.announce(list(lasting.values()))
