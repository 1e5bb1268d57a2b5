"""Tells whether a file is a database that this release can use, without changing it."""

from pathlib import Path

from sqlalchemy import Connection

from reconciler.model.errors import UserError
from reconciler.store.tables import APPLICATION_ID, FORMAT

HEADER_BYTES = 100
_MAGIC = b"SQLite format 3\0"
_APPLICATION_ID_AT = slice(68, 72)


def is_ours(path: Path) -> bool:
    """Returns False for a missing or empty file. Raises UserError for any other that is not ours.

    Call it with no connection open: closing a file drops all of a process's locks on it. It does
    without SQLite, which would roll back or checkpoint another program's journal.
    """
    if not path.exists():
        return False
    advice = "It was left as it is. Name another file with --database."
    if not path.is_file():
        raise UserError(f"{path} is not a regular file. {advice}")
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    if header and not header.startswith(_MAGIC):
        raise UserError(f"{path} is not a SQLite database, or is damaged. {advice}")
    if header and not is_our_header(header):
        raise UserError(f"{path} is another program's database. {advice}")
    return bool(header)


def is_our_header(header: bytes) -> bool:
    application = int.from_bytes(header[_APPLICATION_ID_AT])
    return header.startswith(_MAGIC) and application == APPLICATION_ID


def format_of(connection: Connection, path: Path) -> str:
    """Returns the database's format. Raises UserError if it is newer than this release's."""
    found = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
    if found > FORMAT:
        raise UserError(
            f"{path} was written by a newer release: its format is {found}, and this release "
            f"knows up to {FORMAT}. It was left as it is. Install the newer release, or restore "
            f"the copy that the upgrade made, {copy_before_upgrade(path, FORMAT)}."
        )
    return found


def copy_before_upgrade(path: Path, old_format: str) -> Path:
    return path.with_name(f"{path.name}.format-{old_format}")
