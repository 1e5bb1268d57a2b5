"""Starts and stops `run`, and handles its signals. Cycles and HTTP have threads of their own."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from typing import Literal

import structlog

from reconciler.config import Settings
from reconciler.config.web import own_url
from reconciler.daemon import heap, logs, systemd
from reconciler.daemon.repeats import Repeats
from reconciler.daemon.schedule import Schedule
from reconciler.daemon.service import Service
from reconciler.daemon.watcher import Watcher
from reconciler.sources.client import PoolWorkers
from reconciler.store.writer import Store
from reconciler.web.server import WebServer
from reconciler.workers.batches import Stopped

log = structlog.get_logger(__name__)

Event = Literal["stop", "reload", "delivered"]

STOP_WITHIN = 4
_TICK = 0.25


def serve(workers: PoolWorkers, load_settings: Callable[[], Settings]) -> int:
    """Runs until SIGTERM or SIGINT. Raises UserError if it cannot start."""
    events = _handle_signals(workers)
    with logs.configured() as repeats:
        _run_until_stopped(workers, load_settings, events, repeats)
        log.info("stopped")
    return 0


def _run_until_stopped(
    workers: PoolWorkers,
    load_settings: Callable[[], Settings],
    events: SimpleQueue[Event],
    repeats: Repeats,
) -> None:
    settings = load_settings()
    with suppress(Stopped), ExitStack() as running:
        store = running.enter_context(closing(Store(settings.database)))
        heap.freeze()
        service = Service(workers, settings, store, lambda: events.put("delivered"))
        running.callback(service.stop)
        web = WebServer(lambda: service.settings, service.status)
        web.start()
        running.callback(web.stop)
        service.require_contact()

        url = own_url(*settings.listen)
        log.info("started", url=url, database=str(store.path), interval=settings.interval)
        systemd.ready(service.settings)
        schedule = Schedule(service.run_cycle, settings.interval)
        running.callback(schedule.stop)
        running.callback(Watcher(service, repeats).stop)
        running.callback(workers.stop)
        while "stop" not in (due := _waiting_events(events)):
            if "reload" in due:
                systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
                service.reload(load_settings)
                schedule.set_interval(service.settings.interval)
                systemd.ready(service.settings)
            if "delivered" in due:
                service.save_outbox()
            schedule.run_if_overdue()
        systemd.notify("STOPPING=1")


def _handle_signals(workers: PoolWorkers) -> SimpleQueue[Event]:
    # Unlike an Event or a Queue, this is safe to use from a signal handler.
    events: SimpleQueue[Event] = SimpleQueue()

    def stop(*_: object) -> None:
        workers.stop()
        events.put("stop")
        # Whatever is still busy then is abandoned, which the database survives as it does a kill.
        last_resort = threading.Timer(STOP_WITHIN, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGHUP, lambda *_: events.put("reload"))
    return events


def _waiting_events(events: SimpleQueue[Event]) -> set[Event]:
    """Returns all waiting events at once, so that a burst of deliveries costs one save."""
    due = set()
    with suppress(Empty):
        due.add(events.get(timeout=_TICK))
        while True:
            due.add(events.get_nowait())
    return due
