"""Loads and saves the state of `run`."""

import contextlib
import logging
import os
import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Connection

from reconciler.model.alerts import AlertMemory
from reconciler.model.finding import Closed
from reconciler.model.memory import Memory
from reconciler.model.report import Report
from reconciler.model.snapshot import Snapshot
from reconciler.store import findings, incidents, remembered, repairs, silences, sqlite
from reconciler.store.failures import as_user_errors
from reconciler.store.file import DatabaseFile, require_writable
from reconciler.store.views import Views

# Closed findings wait in memory while saving fails. Past this many, the oldest are given up.
MAX_UNSAVED = 100_000

log = logging.getLogger(__name__)


class _Tables:
    def __init__(self, connection: Connection, loaded: Memory) -> None:
        self.connection = connection
        self.views = Views(connection)
        self.findings = findings.Findings(connection, loaded.findings)
        self.incidents = incidents.Incidents(connection)
        self.remembered = remembered.Remembered(connection)


class Store:
    """The database of `run`. Use it from one thread at a time. A failure raises UserError."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self._unsaved: deque[tuple[Closed, datetime]] = deque(maxlen=MAX_UNSAVED)
        self._tables: _Tables | None = None
        self._watching = incidents.Watching()
        # What last became of the file, and when we noticed, on the monotonic clock.
        self.last_loss: tuple[str, float] | None = None
        with as_user_errors("write", self.path):
            self._file: DatabaseFile | None = DatabaseFile(self.path)

    def load(self) -> tuple[Memory, AlertMemory]:
        with as_user_errors("read", self.path), (connection := self._opened().connection).begin():
            memory = remembered.load_memory(connection)
            self._tables = _Tables(connection, memory)
            return memory, remembered.load_alerts(connection)

    def with_silences(self, memory: Memory) -> Memory:
        """Returns the memory with what `silence` and `forget` have written by now."""
        with as_user_errors("read", self.path):
            connection = self._opened().connection
            with sqlite.begin_reading(connection):
                return silences.brought_up_to_date(memory, connection)

    def save(
        self,
        report: Report,
        memory: Memory,
        pool: Snapshot,
        alerts: AlertMemory,
        retention: timedelta,
        interval: float,
    ) -> None:
        """Saves a cycle in one transaction. What a failed save missed, the next good one writes."""
        now = report.finished
        self._unsaved.extend((closed, now) for closed in report.closed)
        with self._transaction() as tables:
            findings.prune(tables.connection, now - retention)
            repairs.prune(tables.connection, now - retention)
            silences.prune(tables.connection, now - retention)
            back = {each: row for each, row in memory.forgotten.items() if each in memory.daemons}
            silences.watch_again(tables.connection, back)
            tables.views.save(pool, now)
            brief = tables.findings.save(memory.findings, self._unsaved, now)
            incidents.prune(tables.connection, now - retention)
            cycle = self._watching.cycle(tables.connection, report, interval, now - retention)
            tables.incidents.save(tables.findings.open_rows(), brief, cycle)
            tables.remembered.save_memory(memory, now)
            tables.remembered.save_alerts(alerts)
        self._unsaved.clear()

    def save_alerts(self, alerts: AlertMemory) -> None:
        with self._transaction() as tables:
            tables.remembered.save_alerts(alerts)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def _opened(self) -> DatabaseFile:
        if self._file and (loss := self._file.loss()):
            log.error(f"the database was {loss}, and its history is lost with it")
            self.last_loss = loss, time.monotonic()
            self.close()
        elif self._file and self._file.lost_wal_or_shm():
            log.warning("the database's -wal or -shm file was deleted, so it is opened again")
            self.close()
        if not self._file:
            self._file, self._tables = DatabaseFile(self.path), None
        return self._file

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[_Tables]:
        with as_user_errors("write", self.path):
            file = self._opened()
            tables, self._tables = self._tables, None
            require_writable(self.path)
            file.restore_pid_file()
            with file.connection.begin():
                if (writer := file.other_writer()) == "stranger":
                    log.warning("another program changed the database; what is open is rewritten")
                    tables = None
                elif writer and tables:
                    # A stranger may have written too, so the rows are compared again.
                    tables = _Tables(file.connection, Memory(findings=tables.findings.saved()))
                yield (tables := tables or _Tables(file.connection, Memory()))
            file.finish_write()
        self._tables = tables
