"""Opens connections to SQLite, and writes rows through them."""

import sqlite3
from pathlib import Path
from typing import Any, Literal

import msgspec
from sqlalchemy import ClauseElement, Connection, NullPool, RootTransaction, create_engine, event

# How long to wait for another program's lock. A cycle is published no later than this.
_BUSY_TIMEOUT = 2


def connect(path: Path, mode: Literal["ro", "rw"], wait: float = _BUSY_TIMEOUT) -> Connection:
    def driver() -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?mode={mode}"
        return sqlite3.connect(
            uri, timeout=wait, isolation_level=None, check_same_thread=False, uri=True
        )

    engine = create_engine("sqlite://", creator=driver, poolclass=NullPool, hide_parameters=True)

    # Left to itself, the driver begins no transaction for DDL or a SELECT.
    def begin(connection: Connection) -> None:
        only_reads = connection.info.pop("only_reads", mode == "ro")
        connection.exec_driver_sql("BEGIN" if only_reads else "BEGIN IMMEDIATE")

    event.listen(engine, "begin", begin)
    return engine.connect()


def begin_reading(connection: Connection) -> RootTransaction:
    """Begins a transaction that waits for no other program's write lock."""
    connection.info["only_reads"] = True
    return connection.begin()


def driver_of(connection: Connection) -> sqlite3.Connection:
    """Returns the connection for work outside a transaction."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, sqlite3.Connection)
    return driver


def for_each_row(
    connection: Connection, statement: ClauseElement, rows: list[tuple[Any, ...]]
) -> None:
    """Runs the statement for each tuple of parameters, which is twice as fast as with dicts."""
    if rows:
        connection.exec_driver_sql(str(statement.compile(connection)), rows)


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
