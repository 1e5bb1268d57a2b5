"""Keeps what `repair` did. It writes beside `run`, in short transactions of its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from reconciler.model.errors import UserError
from reconciler.model.finding import timestamp
from reconciler.store import identity, sqlite
from reconciler.store.failures import as_user_errors
from reconciler.store.tables import FORMAT
from reconciler.store.tables import repairs as table


class Repair(NamedTuple):
    """One action on one finding. The fields name their columns."""

    started: str
    who: str
    finding: str
    check_name: str
    subject: str
    machine: str | None
    action: str
    outcome: str
    reason: str | None
    summary: str
    finished: str | None = None


def begin(path: Path, repairs: Sequence[Repair]) -> list[int]:
    """Returns the ids of the new rows."""
    with _transaction(path) as connection:
        insert = table.insert()
        return [connection.execute(insert, each._asdict()).lastrowid for each in repairs]


def end(path: Path, outcomes: Sequence[tuple[int, str, str]]) -> None:
    finished = timestamp(datetime.now(UTC))
    with _transaction(path) as connection:
        for row, outcome, reason in outcomes:
            values = {"outcome": outcome, "reason": reason or None, "finished": finished}
            connection.execute(table.update().where(table.c.id == row), values)


def prune(connection: Connection, started_before: datetime) -> None:
    connection.execute(table.delete().where(table.c.started < timestamp(started_before)))


@contextmanager
def _transaction(path: Path) -> Iterator[Connection]:
    with as_user_errors("write", path), sqlite.connect(path, "rw") as c, c.begin():
        if identity.format_of(c, path) != FORMAT:
            raise UserError(f"Cannot write the database {path} until `run` has upgraded it.")
        yield c
