"""Reads the findings. It needs only read permission, and never holds `run` up."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import select

from reconciler.model.errors import UserError
from reconciler.model.finding import Finding, timestamp
from reconciler.store import identity, sqlite
from reconciler.store.failures import in_plain_words
from reconciler.store.findings import finding_in
from reconciler.store.tables import findings, last_cycle

T = TypeVar("T")

# Each batch has a transaction of its own, so that a pager left open holds no lock.
_BATCH = 500
_SERVICE_DATABASE = "/var/lib/htcondor-reconciler/reconciler.db"


class Entry(NamedTuple):
    finding: Finding
    # Both None while it is open.
    resolved: str | None
    outcome: str | None

    def as_json(self) -> dict[str, Any]:
        return self.finding.as_json() | {"resolved": self.resolved, "outcome": self.outcome}


class Outline(NamedTuple):
    """A finding without its wording, which is most of a row. The fields name their columns."""

    since: str
    resolved: str | None
    outcome: str | None
    severity: str
    ignored: str | None
    check_name: str
    subject: str


class History:
    """Every method raises UserError when the file fails it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with in_plain_words("read", path):
            if not identity.is_ours(path):
                raise UserError(
                    f"There is no database at {path}. `run` makes one. Name it with --database; "
                    f"the systemd service's is {_SERVICE_DATABASE}."
                )
            self._connection = connection = sqlite.connect(path, "ro")
            with connection.begin():
                identity.format_of(connection, path)
                self.last_cycle: str | None = connection.scalar(select(last_cycle.c.finished))

    def close(self) -> None:
        self._connection.close()

    def has_check(self, name: str) -> bool:
        return bool(self._rows(select(findings.c.id).where(findings.c.check_name == name).limit(1)))

    def entries(self, since: datetime | None, checks: Collection[str]) -> Iterator[Entry]:
        """Those that were open at any time from `since` on, in the order they opened."""
        return self._read(findings.select(), _entry, since, checks)

    def outlines(self, since: datetime | None, checks: Collection[str]) -> Iterator[Outline]:
        return self._read(select(*findings.c[Outline._fields]), Outline._make, since, checks)

    def _read(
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
            with in_plain_words("read", self._path):
                made = list(map(make, self._rows(batch.order_by(findings.c.id))))
            yield from made

    def _rows(self, query: Any) -> list[Any]:
        with in_plain_words("read", self._path), self._connection.begin():
            return list(self._connection.execute(query).all())


def _entry(row: Any) -> Entry:
    return Entry(finding_in(row), row.resolved, row.outcome)
