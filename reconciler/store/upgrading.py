"""Checks the file at start and brings it to this release's format. A kill may come at any time."""

import logging
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection
lazy from alembic import command
lazy from alembic.config import Config

from reconciler.model.errors import UserError
from reconciler.store import identity, incidents, sqlite
from reconciler.store.failures import DAMAGED
from reconciler.store.tables import FORMAT

log = logging.getLogger(__name__)

MIGRATIONS = "reconciler.migrations:"


def inspect(path: Path) -> str | None:
    """Returns the file's format, or None if it is yet to be made. Raises UserError if unusable."""
    if not identity.is_ours(path):
        return None
    # Only a writer can undo a transaction that was killed outside WAL mode.
    interrupted = Path(f"{path}-journal").exists()
    with sqlite.connect(path, "rw" if interrupted else "ro") as connection:
        if not connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar():
            return None
        found = identity.format_of(connection, path)
        if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
            raise UserError(
                f"The database {path} fails SQLite's check, and was left as it is. {DAMAGED}"
            )
    return found


def upgrade(connection: Connection, path: Path, old_format: str | None) -> None:
    if old_format == FORMAT:
        return
    if old_format:
        copy = identity.copy_before_upgrade(path, old_format)
        log.info("upgrading the database", extra={"format": FORMAT, "copy": str(copy)})
        _copy(connection, path, copy)
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", MIGRATIONS)
    with connection.begin():
        command.upgrade(config, FORMAT)
        if old_format == "0001":
            incidents.adopt_old_findings(connection)


def _copy(connection: Connection, path: Path, copy: Path) -> None:
    partial = copy.with_name(f"{copy.name}.partial")
    try:
        partial.write_bytes(b"")
        shutil.copymode(path, partial)
        with closing(sqlite3.connect(partial)) as target:
            target.execute("PRAGMA journal_mode = OFF")
            sqlite.driver_of(connection).backup(target)
            target.execute("PRAGMA journal_mode = DELETE")
        partial.replace(copy)
    finally:
        partial.unlink(missing_ok=True)
