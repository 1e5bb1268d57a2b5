"""Keeps the silences, and the daemons that were forgotten. Commands write them, and `run` reads."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from msgspec import structs
from msgspec.json import decode
from sqlalchemy import Connection, func

from reconciler.model.finding import timestamp
from reconciler.model.memory import Forgotten, Memory
from reconciler.model.silence import Silence
from reconciler.model.source import Source
from reconciler.store.sqlite import to_json
from reconciler.store.tables import forgotten, silences

_END = func.coalesce(silences.c.ended, silences.c.until)


def brought_up_to_date(memory: Memory, connection: Connection) -> Memory:
    """Returns the memory with the silences that hold now, and the daemons that are forgotten."""
    now = datetime.now(UTC)
    holding = silences.select().where(silences.c.ended.is_(None), timestamp(now) < _END)
    return structs.replace(
        memory,
        silences=tuple(
            Silence(
                id=row.id,
                names=decode(row.names, type=tuple[str, ...]),
                check=row.check_name,
                reason=row.reason,
                who=row.who,
                until=datetime.fromisoformat(row.until),
            )
            for row in connection.execute(holding.order_by(silences.c.id))
        ),
        forgotten={
            Source(row.kind, row.name): Forgotten(
                row.since, (now - datetime.fromisoformat(row.since)).total_seconds()
            )
            for row in connection.execute(forgotten.select())
        },
    )


def add(connection: Connection, silence: Silence, now: datetime) -> int:
    """Returns the id of the new silence."""
    assert silence.until
    row = {"names": to_json(silence.names), "check_name": silence.check, "who": silence.who}
    row |= {"reason": silence.reason, "since": timestamp(now), "until": timestamp(silence.until)}
    return connection.execute(silences.insert(), row).lastrowid


def end(connection: Connection, ids: Iterable[int], who: str, now: datetime) -> None:
    update = silences.update().where(silences.c.id.in_(ids), silences.c.ended.is_(None))
    connection.execute(update, {"ended": timestamp(now), "ended_by": who})


def prune(connection: Connection, ended_before: datetime) -> None:
    connection.execute(silences.delete().where(timestamp(ended_before) > _END))


def forget(connection: Connection, daemons: Iterable[Source], who: str, now: datetime) -> None:
    for daemon in daemons:
        connection.execute(forgotten.delete().filter_by(**daemon._asdict()))
        row = daemon._asdict() | {"who": who, "since": timestamp(now)}
        connection.execute(forgotten.insert(), row)


def watch_again(connection: Connection, daemons: Mapping[Source, Forgotten]) -> None:
    """Deletes the rows of these daemons, unless they were forgotten anew since they were read."""
    for daemon, read in daemons.items():
        connection.execute(forgotten.delete().filter_by(**daemon._asdict(), since=read.since))
