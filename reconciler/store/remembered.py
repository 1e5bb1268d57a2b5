"""Loads and saves what `run` needs to carry on after a restart, apart from the findings."""

from datetime import datetime

from msgspec import structs
from msgspec.json import decode
from sqlalchemy import Connection, select

from reconciler.model.alerts import AlertMemory, AlertState, Message
from reconciler.model.finding import timestamp
from reconciler.model.memory import KnownDaemon, Memory, Watch
from reconciler.model.source import Source
from reconciler.store import findings, silences, tables
from reconciler.store.mirror import Mirror
from reconciler.store.sqlite import to_json


def load_memory(connection: Connection) -> Memory:
    memory = Memory(
        clock=connection.scalar(select(tables.last_cycle.c.clock)) or 0.0,
        findings=findings.load_open(connection),
        watches={
            (row.check_name, row.key): decode(row.memory, type=Watch)
            for row in connection.execute(tables.watches.select())
        },
        daemons={
            Source(row.kind, row.name): decode(row.memory, type=KnownDaemon)
            for row in connection.execute(tables.daemons.select())
        },
        states={
            row.check_name: decode(row.memory)
            for row in connection.execute(tables.check_states.select())
        },
    )
    return silences.brought_up_to_date(memory, connection)


def load_alerts(connection: Connection) -> AlertMemory:
    messages = select(tables.outbox.c.memory).order_by(tables.outbox.c.id)
    rest = connection.scalar(select(tables.alerter.c.memory)) or "{}"
    return structs.replace(
        decode(rest, type=AlertMemory),
        alerts={
            row.key: decode(row.memory, type=AlertState)
            for row in connection.execute(tables.alerts.select())
        },
        outbox=tuple(decode(text, type=Message) for text in connection.scalars(messages)),
    )


class Remembered:
    def __init__(self, connection: Connection) -> None:
        self._last_cycle = Mirror(connection, tables.last_cycle)
        self._daemons = Mirror(connection, tables.daemons)
        self._watches = Mirror(connection, tables.watches)
        self._states = Mirror(connection, tables.check_states)
        self._alerts = Mirror(connection, tables.alerts)
        self._alerter = Mirror(connection, tables.alerter)
        self._outbox = Mirror(connection, tables.outbox)

    def save_memory(self, memory: Memory, now: datetime) -> None:
        self._last_cycle.replace([(timestamp(now), memory.clock)])
        self._daemons.replace(
            (*source, known.address, known.failure, to_json(known))
            for source, known in memory.daemons.items()
        )
        self._watches.replace((*key, to_json(watch)) for key, watch in memory.watches.items())
        states = memory.states.items()
        self._states.replace((name, to_json(state)) for name, state in states if state.stored)

    def save_alerts(self, memory: AlertMemory) -> None:
        self._alerter.replace([(to_json(structs.replace(memory, alerts={}, outbox=())),)])
        self._alerts.replace((key, to_json(state)) for key, state in memory.alerts.items())
        # Messages join at the end and never change, so the ids keep them in order.
        self._outbox.replace((m.receiver, timestamp(m.created), to_json(m)) for m in memory.outbox)
