"""Reads the findings. It needs only read permission, and never holds `run` up."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from sqlalchemy import Connection, select

from reconciler.model.errors import UserError
from reconciler.model.finding import timestamp
from reconciler.model.memory import Memory
from reconciler.store import identity, sqlite
from reconciler.store.failures import as_user_errors
from reconciler.store.findings import finding_at
from reconciler.store.remembered import load_memory
from reconciler.store.repairs import Repair
from reconciler.store.silences import brought_up_to_date
from reconciler.store.tables import daemons, findings, jobs, last_cycle, repairs

# Each batch has a transaction of its own, so that a pager left open holds no lock.
_BATCH = 500
_SERVICE_DATABASE = "/var/lib/htcondor-reconciler/reconciler.db"


class BriefRow(NamedTuple):
    """A finding without its wording, which is most of a row. The fields name their columns."""

    since: str
    resolved: str | None
    outcome: str | None
    severity: str
    ignored: str | None
    check_name: str
    subject: str


def connect(path: Path) -> Connection:
    """Returns a read-only connection. Raises UserError if there is no database of ours."""
    if not identity.is_ours(path):
        raise UserError(
            f"There is no database at {path}. `run` makes one. Name it with --database; "
            f"the systemd service's is {_SERVICE_DATABASE}."
        )
    return sqlite.connect(path, "ro")


class History:
    """A read-only database. Every method raises UserError if the file cannot be read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with as_user_errors("read", path):
            self._connection = connection = connect(path)
            with connection.begin():
                # Only `run` upgrades a file, and format 0001 lacks the last column, `began`.
                self._is_0001 = lacks_began = identity.format_of(connection, path) == "0001"
                self._columns = (*findings.c[:-1], findings.c.since) if lacks_began else findings.c
                self.last_cycle: str | None = connection.scalar(select(last_cycle.c.finished))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def memory(self) -> Memory:
        """Returns what `run` would carry on from, or nothing if it has yet to upgrade the file."""
        with as_user_errors("read", self._path), self._connection.begin():
            return Memory() if self._is_0001 else load_memory(self._connection)

    def repairs(self, since: datetime | None, checks: Collection[str]) -> list[Repair]:
        query = select(*repairs.c[Repair._fields]).order_by(repairs.c.id)
        query = query.where(repairs.c.started >= timestamp(since)) if since else query
        query = query.where(repairs.c.check_name.in_(checks)) if checks else query
        return [] if self._is_0001 else list(map(Repair._make, self._rows(query)))

    def has_check(self, name: str) -> bool:
        return bool(self._rows(select(findings.c.id).where(findings.c.check_name == name).limit(1)))

    def silences(self) -> Memory:
        """Returns a memory that holds only the silences and the forgotten daemons."""
        with as_user_errors("read", self._path), self._connection.begin():
            return Memory() if self._is_0001 else brought_up_to_date(Memory(), self._connection)

    def collectors(self) -> list[str]:
        query = select(daemons.c.name).where(daemons.c.kind == "collector")
        return [name for (name,) in self._rows(query)]

    def jobs_of_cluster(self, cluster: str) -> list[str]:
        """Returns the ids of those that were on a slot, or unusual, at the last cycle."""
        query = select(jobs.c.job).where(jobs.c.job.contains(f"#{cluster}."))
        return [job for (job,) in self._rows(query)]

    def entries(self, since: datetime | None, checks: Collection[str]) -> Iterator[dict[str, Any]]:
        """Yields the JSON of the findings open at any time from `since` on, oldest first."""
        now = datetime.fromisoformat(self.last_cycle) if self.last_cycle else None
        return self._read(select(*self._columns), partial(_entry, now), since, checks)

    def brief_rows(self, since: datetime | None, checks: Collection[str]) -> Iterator[BriefRow]:
        return self._read(select(*findings.c[BriefRow._fields]), BriefRow._make, since, checks)

    def _read[T](
        self, query: Any, make: Callable[[Any], T], since: datetime | None, checks: Collection[str]
    ) -> Iterator[T]:
        wanted = select(findings.c.id)
        if since:
            resolved = findings.c.resolved
            wanted = wanted.where(resolved.is_(None) | (resolved >= timestamp(since)))
        if checks:
            wanted = wanted.where(findings.c.check_name.in_(checks))
        # With ORDER BY, SQLite would read the whole table and not just the index.
        ids = sorted(row_id for (row_id,) in self._rows(wanted))
        for start in range(0, len(ids), _BATCH):
            batch = query.where(findings.c.id.in_(ids[start : start + _BATCH]))
            with as_user_errors("read", self._path):
                made = list(map(make, self._rows(batch.order_by(findings.c.id))))
            yield from made

    def _rows(self, query: Any) -> list[Any]:
        with as_user_errors("read", self._path), self._connection.begin():
            return list(self._connection.execute(query).all())


def _entry(now: datetime | None, row: Any) -> dict[str, Any]:
    return finding_at(row, now).as_json() | {"resolved": row.resolved, "outcome": row.outcome}
