"""Lets a command write the tables that are meant for it, whether or not `run` has the database."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection

from reconciler.model.errors import UserError
from reconciler.model.text import printable
from reconciler.store import identity, sqlite
from reconciler.store.failures import as_user_errors
from reconciler.store.tables import FORMAT

# A save of a large pool holds the lock for seconds.
_WAIT_FOR_RUN = 30


def who() -> str:
    """Returns the account that is giving the command, as it is recorded."""
    name = f"uid {os.getuid()}"
    with suppress(KeyError):
        name = pwd.getpwuid(os.getuid()).pw_name
    # Only root's environment can be trusted to say that.
    by = os.environ.get("SUDO_USER") if os.getuid() == 0 else None
    return printable(f"{by} as {name}" if by else name)


def require_permission(path: Path) -> None:
    """Raises UserError unless this account may write the file, and SQLite's files beside it."""
    real = Path(os.path.realpath(path))
    wal = Path(f"{real}-wal")
    needed = (real, wal) if os.access(wal, os.F_OK) else (real, real.parent)
    is_hidden = os.access(real.parent, os.F_OK) and not os.access(real.parent, os.X_OK)
    if is_hidden or (os.access(real, os.F_OK) and not all(os.access(p, os.W_OK) for p in needed)):
        raise UserError(
            f"This account may not write the database {path}, so nothing was changed. "
            "Run this with sudo, or as the account of `run`."
        )


@contextmanager
def transaction(path: Path) -> Iterator[Connection]:
    """Yields a connection that holds the write lock. Be brief: `run` waits only 2 s for it."""
    require_permission(path)
    with (
        as_user_errors("write", path),
        sqlite.connect(path, "rw", _WAIT_FOR_RUN) as connection,
        connection.begin(),
    ):
        if identity.format_of(connection, path) != FORMAT:
            raise UserError(f"Cannot write the database {path} until `run` has upgraded it.")
        yield connection
        # This tells `run` that the commit which it will notice is no stranger's.
        count = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        connection.exec_driver_sql(f"PRAGMA user_version = {(count + 1) % 2**31}")
