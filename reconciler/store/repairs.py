"""Keeps what `repair` did. It writes beside `run`, in short transactions of its own."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from reconciler.model.finding import timestamp
from reconciler.store import beside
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
    with beside.transaction(path) as connection:
        insert = table.insert()
        return [connection.execute(insert, each._asdict()).lastrowid for each in repairs]


def end(path: Path, outcomes: Sequence[tuple[int, str, str]]) -> None:
    finished = timestamp(datetime.now(UTC))
    with beside.transaction(path) as connection:
        for row, outcome, reason in outcomes:
            values = {"outcome": outcome, "reason": reason or None, "finished": finished}
            connection.execute(table.update().where(table.c.id == row), values)


def prune(connection: Connection, started_before: datetime) -> None:
    connection.execute(table.delete().where(table.c.started < timestamp(started_before)))
